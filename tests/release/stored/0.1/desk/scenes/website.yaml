name: website
keywords:
- traceback
kind: code
repo: shop

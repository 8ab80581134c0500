name: orders
keywords: [wholesale]
deliver: http
url: https://agents.example/orders

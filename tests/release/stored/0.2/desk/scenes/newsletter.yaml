name: newsletter
keywords:
- newsletter
deliver: celery
task: subscribe
kwargs:
  prompt: text

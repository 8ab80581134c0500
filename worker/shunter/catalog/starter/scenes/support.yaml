name: support
description: Faults and trouble with using the product
queue: agents.support
examples:
  - the app crashes when I open it
  - I cannot log in
  - how do I reset my password
  - the page stays blank after loading
  - I get an error when I upload a file
  - notifications have stopped working
  - everything is very slow today
  - my data does not sync between devices
  - the update will not install
  - the export button does nothing

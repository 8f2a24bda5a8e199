defaults: [family: copy]
about: The driver's own device-to-device copy
baseline: true
source: copy/copy.cu
steps:
  - copy: [a, b]

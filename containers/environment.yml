# For -profile conda. pip starts in this folder, and installs the checkout in place so that it never lags behind.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint ../constraints.txt
      - --editable ..

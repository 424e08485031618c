- id: ck-matrix-check
  name: check the support matrix
  entry: ck-matrix check
  language: python
  files: (^|/)(matrix|sampling)/
  pass_filenames: false

- id: ck-matrix-render
  name: render the support matrix
  description: Rewrites the page, which fails the commit if the page was stale.
  entry: ck-matrix render
  language: python
  files: (^|/)(matrix|sampling|reports)/
  pass_filenames: false

# yaml-language-server: $schema=schema.json
format: 1

page:
  output: reports/operation_support_matrix.md
  template: matrix/page.md
  tables:
    main: {family_heading: Op, op_heading: CK Tile Kernel, weight_heading: Op Weight}

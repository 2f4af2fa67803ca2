# For both vendors. The output file is given on the command line.
package: api
generate:
  models: true
  client: true
compatibility:
  always-prefix-enum-values: true
  schema-merging-behavior: v3
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  overlay:
    path: openapi/codegen/requests.overlay.yaml
    strict: false
  user-templates:
    # Answers are read by the loop in package client, which bounds them.
    client-with-responses.tmpl: "// Package client reads the answers.\n"

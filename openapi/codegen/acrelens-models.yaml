package: acrelens
output: client/acrelens/models.gen.go
generate:
  models: true
compatibility:
  always-prefix-enum-values: true
  schema-merging-behavior: v3
output-options:
  name-normalizer: ToCamelCaseWithInitialisms
  additional-initialisms: [RV]
  skip-prune: true
  prefer-skip-optional-pointer: true
  type-mapping:
    number:
      default: {type: float64}
  overlay:
    path: openapi/codegen/acrelens-models.overlay.yaml

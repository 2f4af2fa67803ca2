// Package openapi holds the OpenAPI 3.1 specs that Backstop's clients are
// generated from.
//
// The specs are this project's, not the vendors', and have not met the live
// APIs. Every operation, parameter and named schema has an x-evidence grade:
// "documented" by the vendor, "reported" by a third party, or "assumed". Each
// assumed item has a one-line description that states the assumption.
package openapi

import _ "embed" // for go:embed

// AcreLens is the spec of AcreLens's API and webhooks, in YAML.
//
//go:embed acrelens.yaml
var AcreLens []byte

// RapidEye is the spec of RapidEye's API and webhooks, in YAML.
//
//go:embed rapideye.yaml
var RapidEye []byte

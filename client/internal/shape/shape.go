// Package shape reads JSON whose shape is not certain.
package shape

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/internal/redact"
)

// Object is a JSON object's members. The nil Object has none.
type Object map[string]json.RawMessage

// Parse returns nil unless raw is a JSON object.
func Parse(raw []byte) Object {
	var object Object
	if json.Unmarshal(raw, &object) != nil {
		return nil
	}
	return object
}

// Array returns the elements of raw, and whether it is a JSON array.
func Array(raw []byte) ([]json.RawMessage, bool) {
	var elements []json.RawMessage
	err := json.Unmarshal(raw, &elements)
	return elements, err == nil && elements != nil
}

// Text returns the named member if it is a string.
func (o Object) Text(name string) string {
	var text string
	_ = json.Unmarshal(o[name], &text) // anything else stays empty
	return text
}

// ID returns the named member if it is a string, or its digits if it is a number.
func (o Object) ID(name string) string {
	if text := o.Text(name); text != "" {
		return text
	}
	var number json.Number
	_ = json.Unmarshal(o[name], &number) // anything else stays empty
	return number.String()
}

// Has reports whether the named member is there and is not null, false, zero or empty.
func (o Object) Has(name string) bool {
	return !slices.Contains([]string{"", "null", "false", "0", `""`, "[]", "{}"}, string(o[name]))
}

// Decode reads a JSON object into a T. A member that doesn't fit is left out
// whole, and named in the error.
func Decode[T any](raw []byte) (T, error) {
	var whole, partial T
	err := json.Unmarshal(raw, &whole)
	if err == nil {
		return whole, nil
	}
	object := Parse(raw)
	var odd []string
	for name, value := range object {
		member, err := json.Marshal(Object{name: value})
		if err != nil || json.Unmarshal(member, new(T)) != nil || json.Unmarshal(member, &partial) != nil {
			odd = append(odd, name)
		}
	}
	if odd == nil {
		return partial, Unexpected("a JSON object", raw)
	}
	return partial, fmt.Errorf("%w: could not read %s", client.ErrUnexpectedShape, list(odd))
}

// Unexpected says what was wanted and what raw holds instead: names, never values.
func Unexpected(want string, raw []byte) error {
	return fmt.Errorf("%w: want %s, got %s", client.ErrUnexpectedShape, want, describe(raw))
}

func describe(raw []byte) string {
	raw = bytes.TrimSpace(raw)
	switch {
	case len(raw) == 0:
		return "an empty body"
	case raw[0] == '<':
		return "HTML or XML"
	case !json.Valid(raw):
		return "a body that is not JSON"
	case raw[0] == '{':
		return "an object with keys " + list(slices.Collect(maps.Keys(Parse(raw))))
	case raw[0] == '[':
		return "an array"
	case raw[0] == 'n':
		return "null"
	}
	return "a single value"
}

func list(names []string) string {
	slices.Sort(names)
	return "[" + Printable(strings.Join(names, ", ")) + "]"
}

// Printable makes a vendor's text safe for a log or terminal: one short line
// with no secrets or control characters.
func Printable(text string) string {
	const longest = 400
	// Redaction comes before the final cut, which could leave half a secret.
	runes := []rune(redact.Text(text[:min(len(text), 16*longest)]))
	if len(runes) > longest {
		runes = append(runes[:longest], '…')
	}
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return string(runes)
}

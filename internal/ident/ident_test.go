package ident

import (
	"strings"
	"testing"
)

func TestCheckRefusesOnlyWhatNoIDLooksLike(t *testing.T) {
	for _, c := range []struct {
		kind, id string
		ok       bool
	}{
		{"report", "rpt_01HY2Z", true},
		{"task", "Ménage 4/12, unit:7", true},
		{"task", strings.Repeat("x", 200), true},
		{"task", strings.Repeat("x", 201), false},
		{"task", "", false},
		{"task", "a\tb", false},
		{"task", "a\xffb", false},
		{"task", "a\u200bb", false},
		{"report", "/v1/reports/rpt_1", false},
	} {
		if err := Check(c.kind, c.id); (err == nil) != c.ok {
			t.Errorf("%s %q: %v", c.kind, c.id, err)
		}
	}
}

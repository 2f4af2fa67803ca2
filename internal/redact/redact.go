// Package redact takes keys, secrets, passwords and signed links out of text
// that is about to be logged, stored or returned as an error.
package redact

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	mask = "REDACTED"

	// Hiding a shorter value would garble ordinary words.
	shortestSecret = 8
	// Enough for years of rotations, while a process with a key per tenant
	// stays bounded.
	mostSecrets = 1024
)

var shapes = []struct {
	pattern *regexp.Regexp
	with    string
}{
	{regexp.MustCompile(`(://[^\s/:@"]*):[^\s/"]*@`), "$1:" + mask + "@"},
	{regexp.MustCompile(`(/[^\s?"]*)\?[^\s"=]*=[^\s"]*`), "$1?" + mask},
	{regexp.MustCompile(`(?i)(://[^\s?"]*)\?[^\s"]+`), "$1?" + mask},
	{regexp.MustCompile(`(whsec_|al_live_|al_test_)[\w+/=-]{8,}`), "${1}" + mask},
	{regexp.MustCompile(`(?i)(password=)('[^']*'|\S+)`), "${1}" + mask},
}

// RapidEye's keys and AcreLens's secrets have no known shape, and a handler's
// error may quote one, so the values in use are remembered process-wide.
var known struct {
	sync.RWMutex
	secrets []string // oldest first

	// A secret that is part of another must not be hidden before it.
	longestFirst []string
}

// Remember has [Text] hide these exact values from now on.
func Remember(secrets ...string) {
	known.Lock()
	defer known.Unlock()
	for _, secret := range secrets {
		if len(secret) >= shortestSecret && !slices.Contains(known.secrets, secret) {
			known.secrets = append(known.secrets[max(0, len(known.secrets)+1-mostSecrets):], secret)
			known.longestFirst = slices.SortedFunc(slices.Values(known.secrets), func(a, b string) int { return len(b) - len(a) })
		}
	}
}

// Text returns s without remembered values, the passwords and queries of URLs,
// and anything shaped like a vendor's key or secret.
func Text(s string) string {
	known.RLock()
	for _, secret := range known.longestFirst {
		s = strings.ReplaceAll(s, secret, mask)
	}
	known.RUnlock()
	for _, shape := range shapes {
		s = shape.pattern.ReplaceAllString(s, shape.with)
	}
	return s
}

// Value returns what to show in place of a secret: only whether there is one.
func Value(secret string) string {
	if secret == "" {
		return ""
	}
	return mask
}

// Error returns an error that wraps err and whose text has been through
// [Text]. It returns nil for nil.
func Error(err error) error {
	if err == nil {
		return nil
	}
	return &redactedError{err}
}

type redactedError struct{ cause error }

func (e *redactedError) Error() string { return Text(e.cause.Error()) }
func (e *redactedError) Unwrap() error { return e.cause }

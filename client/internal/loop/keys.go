package loop

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"
	"unicode"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/internal/redact"
)

// fallbackSpan is how long the previous key goes first once it has stood in
// for the current one. It is short because RapidEye revokes an old key only
// when it falls out of use.
const fallbackSpan = 30 * time.Second

type keys struct {
	current, previous string
	fellBackAt        atomic.Pointer[time.Time]
}

// SetKeys replaces both keys for later calls. On an error it changes nothing.
func (l *Loop) SetKeys(current, previous string) error {
	k := &keys{current: trim(current), previous: trim(previous)}
	if k.current == "" {
		return fmt.Errorf("%s: the API key is empty: set the key that the vendor gave you", l.vendor)
	}
	if err := checkKey(k.current); err != nil {
		return fmt.Errorf("%s: the API key %w", l.vendor, err)
	}
	if err := checkKey(k.previous); err != nil {
		return fmt.Errorf("%s: the previous API key %w", l.vendor, err)
	}
	redact.Remember(k.current, k.previous)
	l.keys.Store(k)
	return nil
}

// trim also drops the byte-order mark that some editors save.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '\uFEFF' })
}

func checkKey(key string) error {
	switch {
	case strings.Trim(key, "\"'`") != key:
		return errors.New("is still in quotes: remove them")
	case strings.HasPrefix(key, "whsec_"):
		return errors.New("is a webhook secret: use the API key")
	case strings.ContainsFunc(key, func(r rune) bool { return r <= ' ' || r > '~' }):
		return errors.New(`holds a space, line break or non-ASCII character: give the key alone, without "Bearer"`)
	}
	return nil
}

// inOrder returns the keys that a call may try.
func (k *keys) inOrder(now time.Time) []string {
	if k.previous == "" || k.previous == k.current {
		return []string{k.current}
	}
	if at := k.fellBackAt.Load(); at != nil && now.Sub(*at).Abs() < fallbackSpan {
		return []string{k.previous, k.current}
	}
	return []string{k.current, k.previous}
}

// noteSwitch records that key was taken after the other one was refused.
func (l *Loop) noteSwitch(k *keys, key string) {
	if key == k.current {
		k.fellBackAt.Store(nil)
		return
	}
	k.fellBackAt.Store(new(l.Config.Now()))
	l.Config.Logger.Warn("the current API key was refused, so the previous one is in use: check the current key")
}

func refusesKey(failure *client.Error) bool {
	return failure != nil && (errors.Is(failure, client.ErrInvalidKey) || errors.Is(failure, client.ErrRevokedKey))
}

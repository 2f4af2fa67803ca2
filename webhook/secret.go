package webhook

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"

	"github.com/backstop/backstop/internal/redact"
)

// ErrInvalidSecret is wrapped by the error for a secret that cannot be right.
// That error says what is wrong, and never shows the secret.
var ErrInvalidSecret = errors.New("invalid webhook secret")

const secretPrefix = "whsec_"

type digest = [sha256.Size]byte

// A key signs under one secret. It pools its HMAC states, since setting one up
// costs several allocations and two blocks of hashing.
type key struct{ states sync.Pool }

type macState struct {
	mac     hash.Hash
	scratch []byte
}

func newKeys(vendor string, secrets []string) ([]*key, error) {
	keys := make([]*key, len(secrets))
	for i, secret := range secrets {
		material, err := keyMaterial(vendor, secret)
		if err != nil {
			return nil, fmt.Errorf("%w for %s (%d of %d): %w", ErrInvalidSecret, vendor, i+1, len(secrets), err)
		}
		keys[i] = new(key)
		keys[i].states.New = func() any { return &macState{mac: hmac.New(sha256.New, material)} }
	}
	return keys, nil
}

func keyMaterial(vendor, secret string) ([]byte, error) {
	secret = strings.TrimSpace(strings.TrimPrefix(secret, "\ufeff"))
	encoded, prefixed := strings.CutPrefix(secret, secretPrefix)
	const quotes = "\"'`“”‘’"
	switch {
	case secret == "":
		return nil, errors.New("it is empty; give the signing secret from the vendor")
	case strings.TrimLeft(secret, quotes) != secret && strings.TrimRight(secret, quotes) != secret:
		return nil, errors.New("it is in quotes; remove them")
	case strings.ContainsFunc(secret, unicode.IsControl):
		return nil, errors.New("it holds a line break or other control character; give each secret by itself")
	case encoded == "":
		return nil, errors.New("it is only the prefix whsec_; copy the whole secret")
	}

	material := []byte(secret)
	if prefixed && vendor == RapidEye {
		// The padding is easily lost in copying, and carries nothing.
		var err error
		material, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		if err != nil || len(material) == 0 {
			return nil, errors.New("what follows whsec_ is not base64; copy the whole secret again")
		}
	}
	redact.Remember(secret, encoded)
	return material, nil
}

// hidden returns what is printed in place of secrets.
func hidden(secrets []string) []string { return slices.Repeat([]string{"REDACTED"}, len(secrets)) }

// sign returns the HMAC of "id.timestamp.body", or with no id of
// "timestamp.body".
func (k *key) sign(id string, timestamp int64, body []byte) digest {
	state := k.states.Get().(*macState)
	defer k.states.Put(state)

	prefix := state.scratch[:0]
	if id != "" {
		prefix = append(append(prefix, id...), '.')
	}
	prefix = append(strconv.AppendInt(prefix, timestamp, 10), '.')

	state.mac.Reset()
	state.mac.Write(prefix)
	state.mac.Write(body)
	state.scratch = state.mac.Sum(prefix[:0])
	return digest(state.scratch)
}

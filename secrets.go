package backstop

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"unicode"

	"github.com/backstop/backstop/internal/redact"
)

// A credential is one of the four values that a rotation changes.
type credential struct {
	suffix string // of its variable
	in     func(*VendorConfig) *string
}

const keySuffix, secretSuffix, previousSuffix = "_API_KEY", "_WEBHOOK_SECRET", "_PREVIOUS"

var credentials = []credential{
	{keySuffix, func(v *VendorConfig) *string { return &v.API.Key }},
	{keySuffix + previousSuffix, func(v *VendorConfig) *string { return &v.API.PreviousKey }},
	{secretSuffix, func(v *VendorConfig) *string { return &v.Secret }},
	{secretSuffix + previousSuffix, func(v *VendorConfig) *string { return &v.PreviousSecret }},
}

// A secretFile holds a credential, and may change while Backstop runs.
type secretFile struct {
	credential
	variable, path string
	last           string
}

// read's errors leave the path out, in case the secret itself was put in its place.
func (f secretFile) read() (string, error) {
	const mostBytes = 4096
	// Between rotations there is no previous value.
	optional := strings.HasSuffix(f.suffix, previousSuffix)

	var content []byte
	file, err := os.Open(f.path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, mostBytes+1))
	}
	value := strings.TrimSpace(strings.TrimPrefix(string(content), "\uFEFF"))
	switch pathErr, failed := errors.AsType[*fs.PathError](err); {
	case optional && errors.Is(err, fs.ErrNotExist):
	case failed:
		return "", fmt.Errorf("%s must name a readable file: %w", f.variable, pathErr.Err)
	case len(content) > mostBytes:
		return "", fmt.Errorf("the file that %s names is over %d bytes: it should hold the value alone", f.variable, mostBytes)
	case strings.ContainsFunc(value, unicode.IsControl):
		return "", fmt.Errorf("the file that %s names must hold the value alone, on one line, saved as UTF-8", f.variable)
	case value == "" && !optional:
		return "", fmt.Errorf("the file that %s names is empty", f.variable)
	}
	return value, nil
}

// reload applies the vendor's secret files if any has changed. Keys and secrets
// go apart, so that a bad file of one does not hold up a rotation of the other.
func (v *vendor) reload() (changed bool, err error) {
	newSecrets, secretsErr := v.reloadPair(secretSuffix, func(cfg VendorConfig) error { return v.receiver.SetSecrets(cfg.Secrets()...) })
	newKeys, keysErr := v.reloadPair(keySuffix, func(cfg VendorConfig) error {
		if v.setKeys == nil {
			return errors.New("a previous API key is of no use without a current one")
		}
		return v.setKeys(cfg.API.Key, cfg.API.PreviousKey)
	})
	return newSecrets || newKeys, redact.Error(errors.Join(secretsErr, keysErr))
}

// reloadPair applies a current and a previous value together. After an error
// the values in use stay, and the next reload tries again.
func (v *vendor) reloadPair(suffix string, apply func(VendorConfig) error) (changed bool, err error) {
	cfg := v.inUse
	cfg.files = slices.Clone(cfg.files)
	for i, file := range cfg.files {
		if !strings.HasPrefix(file.suffix, suffix) {
			continue
		}
		value, err := file.read()
		if err != nil {
			return false, err
		}
		if value != file.last {
			*file.in(&cfg), cfg.files[i].last, changed = value, value, true
		}
	}
	if !changed {
		return false, nil
	}
	if err := apply(cfg); err != nil {
		return false, err
	}
	v.inUse = cfg
	return true, nil
}

package backstop

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/backstop/backstop/internal/redact"
)

// A credential is one of the four values that a rotation changes.
type credential struct {
	suffix string // of its variable
	in     func(*VendorConfig) *string
}

var credentials = []credential{
	{"_API_KEY", func(v *VendorConfig) *string { return &v.API.Key }},
	{"_API_KEY_PREVIOUS", func(v *VendorConfig) *string { return &v.API.PreviousKey }},
	{"_WEBHOOK_SECRET", func(v *VendorConfig) *string { return &v.Secret }},
	{"_WEBHOOK_SECRET_PREVIOUS", func(v *VendorConfig) *string { return &v.PreviousSecret }},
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
	optional := strings.HasSuffix(f.suffix, "_PREVIOUS")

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
	case value == "" && !optional:
		return "", fmt.Errorf("the file that %s names is empty", f.variable)
	}
	return value, nil
}

func (v VendorConfig) secrets() (secrets []string) {
	for _, secret := range []string{v.Secret, v.PreviousSecret} {
		if secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// reload applies the vendor's secret files if any has changed. After an error
// the values in use stay, and the next reload tries again.
func (v *vendor) reload() (changed bool, err error) {
	cfg, values := v.cfg, make([]string, len(v.cfg.files))
	for i, file := range cfg.files {
		if values[i], err = file.read(); err != nil {
			return false, err
		}
		if values[i] != file.last {
			*file.in(&cfg) = values[i]
		}
	}
	newSecrets := cfg.Secret != v.cfg.Secret || cfg.PreviousSecret != v.cfg.PreviousSecret
	if newSecrets {
		err = v.receiver.SetSecrets(cfg.secrets()...)
	}
	newKeys := v.setKeys != nil && (cfg.API.Key != v.cfg.API.Key || cfg.API.PreviousKey != v.cfg.API.PreviousKey)
	if newKeys {
		err = errors.Join(err, v.setKeys(cfg.API.Key, cfg.API.PreviousKey))
	}
	if err != nil {
		return false, redact.Error(err)
	}
	for i, file := range cfg.files {
		v.cfg.files[i].last, *file.in(&v.cfg) = values[i], *file.in(&cfg)
	}
	return newSecrets || newKeys, nil
}

package backstop

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/backstop/backstop/internal/redact"
	"github.com/backstop/backstop/poller"
)

// FromEnv reads the settings from the environment. For each VENDOR, which is
// RAPIDEYE or ACRELENS:
//
//	VENDOR_API_KEY, VENDOR_WEBHOOK_SECRET
//	    each also with _PREVIOUS, and all four with _FILE, which [Backstop.Run] keeps reading
//	VENDOR_BASE_URL, VENDOR_KEY_HEADER, VENDOR_RATE, VENDOR_WAIT
//
// and ACRELENS_MISMATCH_401, BACKSTOP_POLL_SHARE and BACKSTOP_ALLOW_HTTP.
// A mistake in any of them is returned by [New].
func FromEnv() Config {
	var e environment
	cfg := Config{RapidEye: e.vendor("RAPIDEYE"), AcreLens: e.vendor("ACRELENS")}
	cfg.AcreLens.MismatchUnauthorized = e.flag("ACRELENS_MISMATCH_401")
	share, allowHTTP := e.number("BACKSTOP_POLL_SHARE", 1, "a number above 0 and up to 1, such as 0.5"), e.flag("BACKSTOP_ALLOW_HTTP")
	for _, v := range []*VendorConfig{&cfg.RapidEye, &cfg.AcreLens} {
		v.API.BackgroundShare, v.API.AllowInsecureHTTP = share, allowHTTP
	}
	cfg.envErr = redact.Error(errors.Join(e.errs...))
	return cfg
}

// An environment collects every mistake, so that one run shows them all.
type environment struct{ errs []error }

func getenv(name string) string { return strings.TrimSpace(os.Getenv(name)) }

func (e *environment) refuse(name, want string) {
	e.errs = append(e.errs, fmt.Errorf("%s is %q: want %s", name, getenv(name), want))
}

func (e *environment) vendor(prefix string) (v VendorConfig) {
	for _, c := range credentials {
		name := prefix + c.suffix
		*c.in(&v) = getenv(name)
		path := getenv(name + "_FILE")
		if path == "" {
			continue
		}
		if getenv(name) != "" {
			e.errs = append(e.errs, fmt.Errorf("both %s and %[1]s_FILE are set: unset one", name))
		}
		file := secretFile{credential: c, variable: name + "_FILE", path: path}
		var err error
		if file.last, err = file.read(); err != nil {
			e.errs = append(e.errs, err)
		}
		*c.in(&v) = file.last
		v.files = append(v.files, file)
	}
	v.API.BaseURL, v.API.KeyHeader = getenv(prefix+"_BASE_URL"), getenv(prefix+"_KEY_HEADER")
	v.API.Rate = e.number(prefix+"_RATE", math.MaxFloat64, "requests a second, above 0, such as 5 or 0.5")
	v.Poll.Wait = e.wait(prefix + "_WAIT")
	return v
}

func (e *environment) number(name string, most float64, want string) float64 {
	n, err := strconv.ParseFloat(getenv(name), 64)
	if inRange := n > 0 && n <= most; getenv(name) != "" && (err != nil || !inRange) {
		e.refuse(name, want)
	}
	return n
}

func (e *environment) flag(name string) bool {
	switch strings.ToLower(getenv(name)) {
	case "true", "1", "yes", "on":
		return true
	case "false", "0", "no", "off", "":
	default:
		e.refuse(name, "true or false")
	}
	return false
}

func (e *environment) wait(name string) time.Duration {
	if getenv(name) == "" {
		return 0
	}
	wait, err := time.ParseDuration(strings.ToLower(strings.ReplaceAll(getenv(name), " ", "")))
	if err != nil || wait < 0 {
		e.refuse(name, "a duration in h, m or s, such as 36h, 90m or 0")
	}
	return cmp.Or(wait, poller.NoWait)
}

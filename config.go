package backstop

import (
	"fmt"
	"time"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/redact"
	"github.com/backstop/backstop/poller"
)

// Config holds Backstop's settings. Start from [FromEnv] or from the zero
// value. The clock and the logger are the inbox's.
type Config struct {
	RapidEye, AcreLens VendorConfig

	// Worker says how each vendor's handler is run.
	Worker inbox.WorkerConfig

	// StallAfter is how long work may be due, with nothing taking it, before
	// [Backstop.Status] calls for a person. The default is 2 hours, which suits
	// an hourly cron job.
	StallAfter time.Duration

	envErr error
}

// VendorConfig holds one vendor's settings. Each of its three jobs is done only
// if it is set up: receiving needs a secret, polling a key, and handing over a Handler.
type VendorConfig struct {
	// API holds the key, and how the API is called.
	API client.Config

	// Secret signs the vendor's webhooks. PreviousSecret is accepted too, during a rotation.
	Secret, PreviousSecret string

	// MismatchUnauthorized has AcreLens's receiver answer a wrong signature with
	// 401, which AcreLens never retries, in place of 429.
	MismatchUnauthorized bool

	// Poll says how long a webhook is given, and how watches are asked about.
	Poll poller.Config

	// Handler is given the vendor's events. With none they stay in the inbox,
	// for another process.
	Handler inbox.Handler

	files []secretFile
}

// Secrets returns those of Secret and PreviousSecret that are set, as package
// webhook takes them.
func (v VendorConfig) Secrets() (secrets []string) {
	for _, secret := range []string{v.Secret, v.PreviousSecret} {
		if secret != "" {
			secrets = append(secrets, secret)
		}
	}
	return secrets
}

// Format prints the settings without the keys and secrets, for every verb of package fmt.
func (v VendorConfig) Format(f fmt.State, verb rune) {
	type plain VendorConfig
	v.Secret, v.PreviousSecret, v.files = redact.Value(v.Secret), redact.Value(v.PreviousSecret), nil
	fmt.Fprintf(f, fmt.FormatString(f, verb), plain(v))
}

// Err returns what [FromEnv] found wrong with the environment. [New] returns it too.
func (c Config) Err() error { return c.envErr }

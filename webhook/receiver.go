package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/redact"
)

// A Store keeps events. An [*inbox.Inbox] is one, and so can be a partner's
// own queue.
type Store interface {
	// Add returns only once all the records are durable, with the number whose
	// IDs were new. It is called concurrently, and may keep the records.
	Add(ctx context.Context, records ...inbox.Record) (added int, err error)
}

// ReceiverConfig holds a [Receiver]'s settings.
type ReceiverConfig struct {
	// Secrets are the vendor's signing secrets: one, or two during a rotation.
	// With none the receiver answers 503, so that the vendor tries again.
	Secrets []string

	// Now gives a signature its age. The default is [time.Now].
	Now func() time.Time

	// Logger gets each cause of refusal at most once in 10 seconds, and
	// accepted deliveries at debug level. The default is [slog.Default].
	Logger *slog.Logger

	// MismatchUnauthorized has AcreLens's receiver answer 401, as RapidEye's
	// does, to a signature that is stale or matches no secret. The default is
	// 429: AcreLens never retries a 401 and its old secret dies at rotation, so
	// reports sent before the new secret is deployed would be lost.
	MismatchUnauthorized bool
}

// Format prints the settings without the secrets, for every verb of package fmt.
func (c ReceiverConfig) Format(f fmt.State, verb rune) {
	type plain ReceiverConfig
	c.Secrets = hidden(c.Secrets)
	fmt.Fprintf(f, fmt.FormatString(f, verb), plain(c))
}

const (
	// RapidEye waits 10 seconds for an answer.
	deliveryTimeout = 7 * time.Second
	logInterval     = 10 * time.Second
)

// A Receiver is the [http.Handler] for one vendor's deliveries. It ignores the
// request's path, so it never redirects.
type Receiver struct {
	verifier         *Verifier
	store            Store
	logger           *slog.Logger
	statusUnverified int
	timeout          time.Duration

	arriving intake
	storing  *semaphore.Weighted

	stored, duplicates atomic.Uint64
	refused            [len(refusals)]struct {
		count atomic.Uint64
		log   rate.Sometimes
	}
}

// NewRapidEyeReceiver returns a handler that adds RapidEye's events to store.
func NewRapidEyeReceiver(store Store, cfg ReceiverConfig) (*Receiver, error) {
	return newReceiver(RapidEye, store, cfg)
}

// NewAcreLensReceiver returns a handler that adds AcreLens's events to store.
func NewAcreLensReceiver(store Store, cfg ReceiverConfig) (*Receiver, error) {
	return newReceiver(AcreLens, store, cfg)
}

func newReceiver(vendor string, store Store, cfg ReceiverConfig) (*Receiver, error) {
	if store == nil {
		return nil, errors.New("a webhook receiver needs a store: pass an inbox, or anything with its Add method")
	}
	verifier, err := newVerifier(vendor, VerifierConfig{Secrets: cfg.Secrets, Now: cfg.Now})
	if err != nil {
		return nil, err
	}
	rc := &Receiver{
		verifier:         verifier,
		store:            store,
		logger:           cmp.Or(cfg.Logger, slog.Default()).With("vendor", vendor),
		statusUnverified: verifier.Status(ErrSignatureMismatch),
		timeout:          deliveryTimeout,
		storing:          semaphore.NewWeighted(budgetBytes),
	}
	if cfg.MismatchUnauthorized {
		rc.statusUnverified = http.StatusUnauthorized
	}
	for i := range rc.refused {
		rc.refused[i].log.Interval = logInterval
	}
	return rc, nil
}

// SetSecrets replaces the secrets. If one is invalid the old ones stay.
func (rc *Receiver) SetSecrets(secrets ...string) error { return rc.verifier.SetSecrets(secrets...) }

// ServeHTTP verifies and stores one delivery.
func (rc *Receiver) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	d, err := rc.admit(r)
	if err == nil {
		err = d.await(r.Context(), w)
	}
	if err != nil {
		rc.refuse(w, r, err)
		return
	}

	outcome, count := OutcomeStored, &rc.stored
	if d.added == 0 {
		outcome, count = OutcomeDuplicate, &rc.duplicates
	}
	count.Add(1)
	rc.logger.LogAttrs(r.Context(), slog.LevelDebug, "webhook accepted",
		slog.String("outcome", string(outcome)), slog.String("event", d.recordID))
	w.WriteHeader(http.StatusOK)
}

// admit makes the checks that need no body.
func (rc *Receiver) admit(r *http.Request) (*delivery, error) {
	if r.Method != http.MethodPost {
		return nil, errWrongMethod
	}
	c, err := rc.verifier.checkHeader(r.Header)
	if err != nil {
		return nil, err
	}
	if r.ContentLength > MaxBodyBytes {
		return nil, fmt.Errorf("%w (Content-Length is %d)", errTooLarge, r.ContentLength)
	}
	d := &delivery{receiver: rc, claim: c, body: r.Body, length: r.ContentLength}
	if d.body == nil {
		d.body = http.NoBody
	}
	if rc.verifier.vendor == AcreLens {
		d.eventHeader = headerList(r.Header, headerAcreLensEvent)
	}
	return d, nil
}

func (rc *Receiver) refuse(w http.ResponseWriter, r *http.Request, err error) {
	i := refusalIndex(err)
	why, tally := refusals[i], &rc.refused[i]
	status := cmp.Or(why.status, rc.statusUnverified)

	total := tally.count.Add(1)
	tally.log.Do(func() {
		level := slog.LevelWarn
		if status == http.StatusServiceUnavailable {
			level = slog.LevelError
		}
		rc.logger.Log(r.Context(), level, "webhook refused", "outcome", string(why.outcome), "status", status,
			"error", redact.Text(err.Error()), "remote", r.RemoteAddr, "total", total)
	})

	if why.outcome == OutcomeWrongMethod {
		w.Header().Set("Allow", http.MethodPost)
	}
	if r.ProtoMajor == 1 {
		// To keep the connection, net/http would wait for the rest of the body
		// before it answers, however slowly that comes.
		w.Header().Set("Connection", "close")
	}
	http.Error(w, why.cause.Error(), status)
}

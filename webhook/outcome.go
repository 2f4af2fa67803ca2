package webhook

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/backstop/backstop/inbox"
)

// An Outcome is what became of a delivery. Its text suits a metric's label.
type Outcome string

// The first two are answered with 200, and the rest are refusals.
const (
	OutcomeStored             Outcome = "stored"
	OutcomeDuplicate          Outcome = "duplicate"
	OutcomeWrongMethod        Outcome = "wrong_method"
	OutcomeMissingSignature   Outcome = "missing_signature"
	OutcomeMalformedSignature Outcome = "malformed_signature"
	OutcomeSignatureMismatch  Outcome = "signature_mismatch"
	OutcomeStaleTimestamp     Outcome = "stale_timestamp"
	OutcomeTooLarge           Outcome = "too_large"
	OutcomeNoSecret           Outcome = "no_secret"
	OutcomeBodyConsumed       Outcome = "body_consumed"
	OutcomeBodyIncomplete     Outcome = "body_incomplete"
	OutcomeOverloaded         Outcome = "overloaded"
	OutcomeStoreTimeout       Outcome = "store_timeout"
	OutcomeStoreFailed        Outcome = "store_failed"
)

var (
	errWrongMethod    = errors.New("webhooks are delivered by POST")
	errTooLarge       = fmt.Errorf("the body is over the limit of %d MiB", MaxBodyBytes>>20)
	errBodyConsumed   = errors.New("the body was already read, so it cannot be verified: mount the receiver ahead of middleware that reads bodies")
	errBodyIncomplete = errors.New("the body was cut short or came too slowly: send it again")
	errOverloaded     = errors.New("too many deliveries are in progress: send it again later")
	errStoreTimeout   = errors.New("the event was not stored in time: send it again later")
	errStoreFailed    = errors.New("the event could not be stored: send it again later")
)

// A refusal's cause is told to the sender. What wraps the cause may describe
// our side, and goes only to the log.
type refusal struct {
	cause   error
	outcome Outcome
	status  int
}

// The first cause that an error wraps decides, and the last is the fallback.
var refusals = [...]refusal{
	{errWrongMethod, OutcomeWrongMethod, http.StatusMethodNotAllowed},
	{ErrMissingSignature, OutcomeMissingSignature, http.StatusUnauthorized},
	{ErrMalformedSignature, OutcomeMalformedSignature, http.StatusUnauthorized},
	{ErrSignatureMismatch, OutcomeSignatureMismatch, statusUnverified},
	{ErrStaleTimestamp, OutcomeStaleTimestamp, statusUnverified},
	{errTooLarge, OutcomeTooLarge, http.StatusRequestEntityTooLarge},
	{ErrNoSecret, OutcomeNoSecret, http.StatusServiceUnavailable},
	{errBodyConsumed, OutcomeBodyConsumed, http.StatusServiceUnavailable},
	{errBodyIncomplete, OutcomeBodyIncomplete, http.StatusServiceUnavailable},
	{errOverloaded, OutcomeOverloaded, http.StatusServiceUnavailable},
	{errStoreTimeout, OutcomeStoreTimeout, http.StatusServiceUnavailable},
	{errStoreFailed, OutcomeStoreFailed, http.StatusServiceUnavailable},
}

// statusUnverified stands for a status that depends on the vendor.
const statusUnverified = 0

// Status returns the HTTP status with which a [Receiver] would by default answer
// an error of [Verifier.Verify]. It is not always 401: AcreLens would not try
// again after a rotation.
func (v *Verifier) Status(err error) int {
	switch {
	case err == nil:
		return http.StatusOK
	case v.vendor == AcreLens:
		return cmp.Or(refusals[refusalIndex(err)].status, http.StatusTooManyRequests)
	default:
		return cmp.Or(refusals[refusalIndex(err)].status, http.StatusUnauthorized)
	}
}

func refusalIndex(err error) int {
	if errors.Is(err, inbox.ErrOverloaded) {
		err = errOverloaded
	}
	for i, r := range refusals {
		if errors.Is(err, r.cause) {
			return i
		}
	}
	return len(refusals) - 1
}

// Counts returns the deliveries so far by outcome. Every outcome is present.
func (rc *Receiver) Counts() map[Outcome]uint64 {
	counts := map[Outcome]uint64{OutcomeStored: rc.stored.Load(), OutcomeDuplicate: rc.duplicates.Load()}
	for i, r := range refusals {
		counts[r.outcome] = rc.refused[i].count.Load()
	}
	return counts
}

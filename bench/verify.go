package main

import (
	"bytes"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stripe/stripe-go/v85"

	"github.com/backstop/backstop/webhook"
)

// A verifier checks a body against a signature that was made beforehand.
type verifier func(body []byte) error

func verify(b *bench) {
	for _, kilobytes := range []int{1, 16} {
		body, now := bytes.Repeat(b.events(1)[0].body, 2*kilobytes)[:kilobytes<<10], time.Now()
		cfg := webhook.VerifierConfig{Secrets: []string{secret}}
		rapidEye, acreLens := must(webhook.NewRapidEyeVerifier(cfg)), must(webhook.NewAcreLensVerifier(cfg))
		standard := must(standardwebhooks.NewWebhook(secret))
		standardHeader := must(webhook.SignRapidEye("evt_1", body, now, secret))
		acreLensHeader := must(webhook.SignAcreLens(webhook.TypeReportCompleted, body, now, secret))
		stripeHeader := fmt.Sprintf("t=%d,v1=%x", now.Unix(), stripe.ComputeSignature(now, body, secret))

		results := b.interleave(
			b.verifying(body, func(body []byte) error { return rapidEye.Verify(standardHeader, body) }),
			b.verifying(body, func(body []byte) error { return acreLens.Verify(acreLensHeader, body) }),
			b.verifying(body, func(body []byte) error { return standard.Verify(body, standardHeader) }),
			b.verifying(body, func(body []byte) error { return stripe.ValidatePayload(body, stripeHeader, secret) }),
			b.verifying(body, bareHMAC(body)),
		)
		for i, vendor := range []string{"RapidEye", "AcreLens"} {
			work, ours := fmt.Sprintf("Verifying %d KB from %s", kilobytes, vendor), results[i]
			if kilobytes == 1 {
				b.compare(work, "/s", ours["rate"], "standard-webhooks", results[2]["rate"], atLeast(2, "x"))
				b.compare(work, "/s", ours["rate"], "stripe-go", results[3]["rate"], atLeast(1.5, "x"))
			} else {
				b.compare(work, " µs", ours["µs"], "bare HMAC", results[4]["µs"], atMost(1.15, "x"))
			}
		}
	}
}

// bareHMAC is the floor: it keeps its keyed state, and parses and allocates nothing.
func bareHMAC(signed []byte) verifier {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(signed)
	want, sum := mac.Sum(nil), make([]byte, 0, sha256.Size)
	return func(body []byte) error {
		mac.Reset()
		mac.Write(body)
		if !hmac.Equal(mac.Sum(sum), want) {
			return errors.New("the HMAC differs")
		}
		return nil
	}
}

func (b *bench) verifying(body []byte, accept verifier) side {
	return func() figures {
		if accept(body[1:]) == nil {
			check(errors.New("a changed body was accepted"))
		}
		n := b.size(100 << 20 / len(body))
		seconds := b.timed(func() {
			for range n {
				check(accept(body))
			}
		})
		return figures{"rate": float64(n) / seconds, "µs": seconds * 1e6 / float64(n)}
	}
}

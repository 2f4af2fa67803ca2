// Package webhook takes RapidEye's and AcreLens's deliveries from the wire to
// typed callbacks. Each step also works alone:
//
//   - A [Verifier] checks a signature, on plain headers and bytes.
//     [SignRapidEye] and [SignAcreLens] make one.
//   - [ReadRapidEye] and [ReadAcreLens] give a body its identity and order.
//   - A [Receiver] does both for an HTTP request, and adds the result to a [Store].
//   - [RapidEyeFuncs] and [AcreLensFuncs] decode stored events for callbacks.
//
// No setting turns verification off. A receiver answers 200 only once its
// store has the event, and never refuses an authentic event over its shape.
// When the fault is on this side it answers 503 within 8 seconds, so that the
// vendor tries again.
package webhook

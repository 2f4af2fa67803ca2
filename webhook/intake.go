package webhook

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
)

// MaxBodyBytes is the largest body that a [Receiver] takes.
const MaxBodyBytes = 16 << 20

const (
	// A receiver has one budget for bodies that are arriving, and another for
	// verified ones that wait for the store.
	budgetBytes = 64 << 20

	// Every body counts as at least this, which bounds their number too.
	leastCharge = 16 << 10
)

// An intake bounds the memory of bodies that are not yet verified, which anyone
// can send. A body is charged as its bytes come, not for the length it claims.
// When the budget is spent the oldest bodies are dropped, not the newest: a
// real delivery arrives in moments, so stalled ones cannot keep it out.
type intake struct {
	mu       sync.Mutex
	used     int
	arrivals list.List // of *arrival, oldest first
}

type arrival struct {
	drop    context.CancelCauseFunc
	place   *list.Element
	charged int
	gone    bool
}

// read returns the whole body. The arrival stays charged for it until leave.
func (in *intake) read(a *arrival, body io.Reader, claimed int64) ([]byte, error) {
	var buf []byte
	for {
		if len(buf) == cap(buf) {
			size := nextCapacity(len(buf), claimed)
			if !in.charge(a, max(size, leastCharge)) {
				return nil, errOverloaded
			}
			buf = append(make([]byte, 0, size), buf...)
		}
		n, err := body.Read(buf[len(buf):cap(buf)])
		buf = buf[:len(buf)+n]
		switch {
		case len(buf) > MaxBodyBytes:
			return nil, errTooLarge
		case errors.Is(err, io.EOF):
			return buf, nil
		case err != nil:
			return nil, fmt.Errorf("%w (%w)", errBodyIncomplete, err)
		}
	}
}

// nextCapacity doubles, up to one byte more than is expected: room to see the
// end of the body, or that there is too much of it.
func nextCapacity(have int, claimed int64) int {
	expected := MaxBodyBytes
	if claimed >= int64(have) && claimed < MaxBodyBytes {
		expected = int(claimed)
	}
	if size := max(2*have, leastCharge); size < expected {
		return size
	}
	return expected + 1
}

// charge raises what a holds to size, and reports whether a is still wanted.
func (in *intake) charge(a *arrival, size int) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if a.gone {
		return false
	}
	if a.place == nil {
		a.place = in.arrivals.PushBack(a)
	}
	in.used += size - a.charged
	a.charged = size
	for in.used > budgetBytes {
		oldest := in.arrivals.Front().Value.(*arrival)
		in.remove(oldest)
		oldest.drop(errOverloaded)
	}
	return !a.gone
}

func (in *intake) leave(a *arrival) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if !a.gone {
		in.remove(a)
	}
}

func (in *intake) remove(a *arrival) {
	in.arrivals.Remove(a.place)
	in.used -= a.charged
	a.gone = true
}

// Package partnertest shows a partner's own test on the sandbox. This file stands
// for the partner's code, and board_test.go is the part to copy.
package partnertest

import (
	"context"
	"slices"
	"sync"

	"github.com/backstop/backstop/client/rapideye"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/webhook"
)

// A board shows how each cleaning has gone.
type board struct {
	mu    sync.Mutex
	notes map[string][]string
}

func newBoard() *board { return &board{notes: map[string][]string{}} }

func (b *board) handler() inbox.Handler {
	return webhook.RapidEyeFuncs{
		InspectionRecordingCompleted: func(_ context.Context, ev inbox.Event, in rapideye.InspectionRecordingCompleted) error {
			if !ev.Late { // After the result, this is old news.
				b.post(in.TaskID, "in review")
			}
			return nil
		},
		InspectionCompleted: func(_ context.Context, _ inbox.Event, in rapideye.InspectionCompleted) error {
			b.post(in.TaskID, "report ready")
			return nil
		},
		InspectionFailed: func(_ context.Context, _ inbox.Event, in rapideye.InspectionFailed) error {
			b.post(in.TaskID, "walk again: "+in.Reason)
			return nil
		},
	}
}

func (b *board) post(taskID, note string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.notes[taskID] = append(b.notes[taskID], note)
}

func (b *board) history(taskID string) []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.notes[taskID])
}

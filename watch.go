package backstop

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/internal/ident"
	"github.com/backstop/backstop/webhook"
)

// Watch says that something is owed from now on, and returns how many of the
// watches are newly open. Name each with [webhook.ReportWatch],
// [webhook.TaskWatch] or [webhook.WorkspaceWatch]. A workspace is swept for
// events since the inbox was created.
//
// Watching again does not restart the wait. If any id is bad, none is added.
func (b *Backstop) Watch(ctx context.Context, keys ...inbox.WatchKey) (opened int, err error) {
	return b.WatchSince(ctx, time.Time{}, keys...)
}

// WatchSince is [Backstop.Watch] for what has been owed since an earlier time.
// For a workspace, that is where its history ends and its events begin.
func (b *Backstop) WatchSince(ctx context.Context, since time.Time, keys ...inbox.WatchKey) (opened int, err error) {
	// A minute allows for a time that was read from another machine's clock.
	if since.After(b.box.Now().Add(time.Minute)) {
		return 0, fmt.Errorf("nothing can be owed since %s, which is in the future", since.Format(time.RFC3339))
	}
	watches := make([]inbox.Watch, len(keys))
	for i, key := range keys {
		key.Scope, key.ID = strings.TrimSpace(key.Scope), strings.TrimSpace(key.ID)
		if err := b.checkWatch(key); err != nil {
			return 0, err
		}
		watches[i] = inbox.Watch{WatchKey: key, Since: since, Standing: key.Kind == webhook.KindWorkspace}
	}
	return b.box.AddWatches(ctx, watches...)
}

// checkWatch refuses a watch that nothing would ever answer.
func (b *Backstop) checkWatch(key inbox.WatchKey) error {
	err := ident.Check(key.Kind, key.ID)
	switch key {
	case webhook.ReportWatch(key.ID), webhook.WorkspaceWatch(key.ID):
		return err
	case webhook.TaskWatch(key.Scope, key.ID), webhook.InspectionWatch(key.Scope, key.ID):
		return errors.Join(err, ident.Check(webhook.KindWorkspace, key.Scope))
	case webhook.BatchWatch(key.ID):
		return errors.New("no route reads a batch: watch its reports, or order it with SubmitBatch")
	}
	for _, v := range b.vendors {
		for _, source := range v.cfg.Poll.Sources {
			if v.name == key.Vendor && source.Kind() == key.Kind {
				return err
			}
		}
	}
	return fmt.Errorf("no source answers the watch %q: name it with package webhook, or add its source to Poll.Sources", key)
}

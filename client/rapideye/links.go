package rapideye

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/internal/loop"
	"github.com/backstop/backstop/client/internal/shape"
)

// ErrNoChecklist means that the inspection has no checklist, as is normal for
// some homes.
var ErrNoChecklist = errors.New("the inspection has no checklist")

const (
	reuseFor = time.Minute
	// A checklist that is still filling in is shared by one page's images, but
	// whoever asks again wants its final state.
	reuseUnfinishedFor = 5 * time.Second
	// A link must outlive the trip to whoever uses it.
	expiryMargin = 10 * time.Second
)

// Inspection returns an inspection as it is now, or was at most a minute ago.
// Concurrent calls share one request.
func (c *Client) Inspection(ctx context.Context, ref Ref) (Inspection, error) {
	ref = ref.trimmed()
	now := c.loop.Config.Now()
	raw, err := c.records.get(ctx, ref, now, func(ctx context.Context) (json.RawMessage, time.Time, error) {
		in, err := c.find(ctx, ref)
		if !in.Recorded() || in.Checklist != nil && in.Checklist.Status == ChecklistStatusInProgress {
			return in.Raw, now.Add(reuseUnfinishedFor), err
		}
		return in.Raw, now.Add(reuseFor), err
	})
	if err != nil {
		return Inspection{}, err
	}
	// Read afresh, so that no two callers share memory.
	in, err := readInspection(bytes.Clone(raw))
	in.TaskID = cmp.Or(in.TaskID, ref.TaskID)
	return in, err
}

func (c *Client) find(ctx context.Context, ref Ref) (Inspection, error) {
	if err := loop.CheckID("inspection id", ref.InspectionID); err != nil {
		return Inspection{}, listError(fmt.Errorf("%w: %w", client.ErrValidation, err))
	}
	missing := listError(fmt.Errorf("inspection %q: %w", ref.InspectionID, client.ErrNotFound))
	for in, err := range c.Inspections(ctx, ref.WorkspaceID, ref.TaskID) {
		switch {
		case err != nil && !errors.Is(err, ErrUnreadableRecord):
			return Inspection{}, err
		case in.InspectionID == ref.InspectionID && (ref.TaskID == "" || in.TaskID == ref.TaskID):
			return in, err
		case in.InspectionID == "":
			missing = err // it may be the one
		}
	}
	return Inspection{}, missing
}

func listError(cause error) error {
	return &client.Error{Vendor: vendor, Route: listRoute, Err: cause}
}

// Checklist returns an inspection's current checklist, with fresh image links
// and the final state of items that were pending. Answers are shared as for
// [Client.Inspection]. A home with no checklist gives [ErrNoChecklist].
func (c *Client) Checklist(ctx context.Context, ref Ref) (*Checklist, error) {
	in, err := c.Inspection(ctx, ref)
	switch {
	case err != nil:
		return nil, err
	case in.Checklist != nil && (in.Checklist.Items != nil || in.Checklist.Status != ""):
		return in.Checklist, nil
	case shape.Parse(in.Raw).Has("checklist"):
		return nil, listError(shape.Unexpected("a checklist with readable items", shape.Parse(in.Raw)["checklist"]))
	}
	return nil, listError(ErrNoChecklist)
}

// checkLink admits https, and plain http where the API itself may use it.
func (c *Client) checkLink(link string) error {
	cfg := &c.loop.Config
	plainOK := cfg.AllowInsecureHTTP || strings.HasPrefix(cfg.BaseURL, "http:")
	if u, err := url.Parse(link); err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http" && plainOK) {
		return nil
	}
	return fmt.Errorf("%w: the link is not an https URL", client.ErrUnexpectedShape)
}

// source gives links to one file. With renew it passes over any kept answer.
type source func(ctx context.Context, renew bool) (string, error)

// imageSource finds the item with this id that follows skip others with the same id.
func (c *Client) imageSource(ref Ref, itemID string, skip int) source {
	return func(ctx context.Context, renew bool) (string, error) {
		if renew {
			c.records.forget(ref.trimmed())
		}
		checklist, err := c.Checklist(ctx, ref)
		if err != nil {
			return "", err
		}
		var links []string
		for _, item := range checklist.Items {
			if item.ID == itemID {
				links = append(links, item.ImageURL)
			}
		}
		if skip >= len(links) || links[skip] == "" {
			return "", listError(fmt.Errorf("the image of checklist item %q: %w", itemID, client.ErrNotFound))
		}
		if err := c.checkLink(links[skip]); err != nil {
			return "", listError(err)
		}
		return links[skip], nil
	}
}

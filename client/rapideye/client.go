// Package rapideye is a client for RapidEye's video inspections, with the
// models of its answers and webhooks, fresh links and resumable downloads.
//
// RapidEye documents its routes but not their answers, so their shapes are
// assumed. An answer that fits none of them is an error that names the keys it
// held, and a listing that may lack records says so: neither passes for
// "nothing there". The key goes only to the configured host, never to a link.
//
// Calls follow the rules of package client. Pointer fields are nil where the
// vendor said nothing, and Raw fields hold its JSON.
package rapideye

import (
	"context"
	"encoding/json"
	"net/http"

	"github.com/backstop/backstop/client"
	"github.com/backstop/backstop/client/internal/loop"
	"github.com/backstop/backstop/client/internal/shape"
	"github.com/backstop/backstop/client/rapideye/internal/api"
)

const vendor = "rapideye"

// Client calls RapidEye. It is safe for concurrent use. Share one per key,
// because the rate limit and recent links are kept per Client.
type Client struct {
	loop    *loop.Loop
	records cache[json.RawMessage]
	videos  cache[VideoLink]
}

// New checks cfg and returns a client. It sends nothing.
func New(cfg client.Config) (*Client, error) {
	l, err := loop.New(vendor, "https://api.rapideyeinspections.com", cfg)
	if err != nil {
		return nil, err
	}
	return &Client{loop: l}, nil
}

// SetKeys replaces the keys for calls that start later. previous may be empty.
// On an error the old keys stay.
func (c *Client) SetKeys(current, previous string) error {
	return c.loop.SetKeys(current, previous)
}

// Do calls any route, with the key, the rate limit and retries. A status of
// 400 or more is an error, and the response comes with it. A redirect is
// returned, not followed.
func (c *Client) Do(ctx context.Context, req client.Request) (*client.Response, error) {
	return c.loop.Raw(ctx, req)
}

// Findings returns an inspection's report, as JSON whose field names we don't
// know. It needs no TaskID.
func (c *Client) Findings(ctx context.Context, ref Ref) (json.RawMessage, error) {
	ref = ref.trimmed()
	answer, err := c.loop.Get(ctx, loop.Call{Route: "GET /v1/inspections/{inspection_id}/findings", Build: func(base string) (*http.Request, error) {
		if err := ref.check(); err != nil {
			return nil, err
		}
		return api.NewGetFindingsRequest(base, ref.InspectionID, &api.GetFindingsParams{WorkspaceID: ref.WorkspaceID})
	}})
	if err != nil {
		return nil, err
	}
	if _, isArray := shape.Array(answer.Body); !isArray && shape.Parse(answer.Body) == nil {
		return nil, answer.Fail(shape.Unexpected("a JSON object or array", answer.Body))
	}
	return answer.Body, nil
}

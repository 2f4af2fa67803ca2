package main

import (
	"context"
	"fmt"

	"github.com/backstop/backstop/examples/internal/stage"
	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/sqlite"
	"github.com/backstop/backstop/sandbox"
)

func main() {
	stage.Main(sandbox.Config{}, func(ctx context.Context, s *stage.Stage) error {
		_, url, err := start(ctx, s)
		if err != nil {
			return err
		}
		fmt.Printf("Open %s/sign-in/owner and order the report. It takes 6 seconds here. Ctrl-C stops.\n", url)
		s.FastForward(ctx, 15)
		fmt.Println("Reports paid for:", s.AcreLens.Stats().Charges)
		return nil
	})
}

// start serves a site with one listing.
func start(ctx context.Context, s *stage.Stage) (*site, string, error) {
	box, err := sqlite.Open(ctx, s.Path("site.db"), inbox.WithClock(s.Now))
	if err != nil {
		return nil, "", err
	}
	s.Defer(func() { _ = box.Close() })
	const seed = `INSERT INTO listings (id, owner, address, state) VALUES ('lot-7', 'owner', '7 Sandbox Lane', 'NM')`
	if _, err := box.DB().ExecContext(ctx, schema+";"+seed); err != nil {
		return nil, "", err
	}
	site, err := newSite(box, s.Config(), stage.User)
	if err != nil {
		return nil, "", err
	}
	s.Go(site.bs.Run)
	url := s.Serve(stage.WithSignIn(site.routes(), "/listings/lot-7"))
	return site, url, s.DeliverTo(url)
}

package metrics_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/backstop/backstop"
	"github.com/backstop/backstop/inbox/sqlite"
	"github.com/backstop/backstop/metrics"
	"github.com/backstop/backstop/webhook"
)

func ExampleNewCollector() {
	ctx := context.Background()
	dir, _ := os.MkdirTemp("", "example")
	defer os.RemoveAll(dir)
	box, err := sqlite.Open(ctx, filepath.Join(dir, "backstop.db"))
	if err != nil {
		panic(err)
	}
	defer box.Close()
	bs, _ := backstop.New(box, backstop.Config{})

	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics.NewCollector(bs))

	_, _ = bs.Watch(ctx, webhook.ReportWatch("rpt_123"))
	families, _ := registry.Gather()
	for _, family := range families {
		if family.GetName() == "backstop_watches_open" {
			for _, m := range family.GetMetric() {
				fmt.Println(m.GetLabel()[0].GetValue(), m.GetGauge().GetValue())
			}
		}
	}
	// Output:
	// acrelens 1
	// rapideye 0
}

package sqlite_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/backstop/backstop/inbox"
	"github.com/backstop/backstop/inbox/sqlite"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "inbox")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)

	box, err := sqlite.Open(ctx, filepath.Join(dir, "backstop.db"))
	if err != nil {
		panic(err)
	}
	defer box.Close()
	fmt.Println(box.Add(ctx, inbox.Record{ID: "report 1", Vendor: "acme"}))
	// Output: 1 <nil>
}

func ExampleOpenExisting() {
	_, err := sqlite.OpenExisting(context.Background(), "wrong/folder/backstop.db")
	fmt.Println(errors.Is(err, inbox.ErrNoInbox))
	// Output: true
}

//go:build !unix

package testdb

import "fmt"

func serverAccount() (account, error) {
	return account{}, fmt.Errorf("starting a server is %w on this system: put a server's URL in BACKSTOP_TEST_POSTGRES", ErrUnavailable)
}

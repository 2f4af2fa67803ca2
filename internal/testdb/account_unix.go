//go:build unix

package testdb

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

func serverAccount() (account, error) {
	// In a process group of its own, the janitor outlives a Ctrl-C.
	process := &syscall.SysProcAttr{Setpgid: true}
	if os.Geteuid() != 0 {
		return account{process, func(string) error { return nil }}, nil
	}
	nobody, err := user.Lookup("nobody")
	if err != nil {
		return account{}, fmt.Errorf("the server will not run as root, and another user is %w: %w", ErrUnavailable, err)
	}
	uid, uidErr := strconv.Atoi(nobody.Uid)
	gid, gidErr := strconv.Atoi(nobody.Gid)
	process.Credential = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	return account{process, func(path string) error { return os.Chown(path, uid, gid) }}, errors.Join(uidErr, gidErr)
}

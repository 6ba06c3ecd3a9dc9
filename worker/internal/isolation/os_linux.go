package isolation

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// checkSystem refuses a host on which a uid would not keep a job out.
func checkSystem() error {
	if uid := os.Geteuid(); uid != 0 {
		return fmt.Errorf("only root can give jobs their own uids, and this worker runs as uid %d", uid)
	}
	if text, _ := os.ReadFile("/proc/sys/fs/protected_hardlinks"); strings.TrimSpace(string(text)) != "1" {
		return errors.New("this host lets a job make hard links to the files of others: run `sysctl -w fs.protected_hardlinks=1`")
	}
	fd, err := openat2("/")
	if err != nil {
		return fmt.Errorf("it needs the openat2 call of Linux 5.6, which a container must not block: %w", err)
	}
	return unix.Close(fd)
}

// hideMemory closes this process's memory and environment to the other processes of its uid, unless that is root.
func hideMemory() error { return unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// becomeUser changes the calling thread alone, as the calls of package unix do.
// It drops the capabilities too: with them, /proc would lead into any process's folders.
func becomeUser(id int) (restore func() error, err error) {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var all [2]unix.CapUserData
	groups, err := unix.Getgroups()
	if err := errors.Join(err, unix.Capget(&header, &all[0])); err != nil {
		return nil, err
	}
	none := all
	none[0].Effective, none[1].Effective = 0, 0
	restore = func() error {
		return errors.Join(unix.Capset(&header, &all[0]), setFileIDs(os.Geteuid(), os.Getegid()), unix.Setgroups(groups))
	}
	return restore, errors.Join(unix.Setgroups(nil), setFileIDs(id, id), unix.Capset(&header, &none[0]))
}

// setFileIDs asks twice, since these calls tell only what was set before.
func setFileIDs(uid, gid int) error {
	_, _ = unix.Setfsgid(gid), unix.Setfsuid(uid)
	isGID, _ := unix.SetfsgidRetGid(gid)
	isUID, _ := unix.SetfsuidRetUid(uid)
	if isUID != uid || isGID != gid {
		return unix.EPERM
	}
	return nil
}

const readFlags = unix.O_RDONLY | unix.O_NONBLOCK | unix.O_NOCTTY | unix.O_CLOEXEC

func openat2(path string) (fd int, err error) {
	return unix.Openat2(unix.AT_FDCWD, path, &unix.OpenHow{Flags: readFlags, Resolve: unix.RESOLVE_NO_MAGICLINKS})
}

func openOutsideProc(path string) (*os.File, error) {
	fd, err := openat2(path)
	if errors.Is(err, unix.ENOSYS) { // jobs are not isolated here
		return os.OpenFile(path, readFlags, 0)
	} else if err != nil {
		return nil, &fs.PathError{Op: "open", Path: path, Err: err}
	}
	return os.NewFile(uintptr(fd), path), nil
}

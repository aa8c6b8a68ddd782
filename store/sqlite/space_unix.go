//go:build unix

package sqlite

import "golang.org/x/sys/unix"

// FreeSpace returns the bytes that this user can still write under dir.
func FreeSpace(dir string) (uint64, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return disk.Bavail * uint64(disk.Bsize), err
}

// Package atomicfile changes a file that other processes may be reading or
// changing.
package atomicfile

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"
)

const (
	retryTimeout  = 10 * time.Second
	retryInterval = 10 * time.Millisecond
)

// Update replaces the file at path with what change makes of it. A file that
// does not exist is given as nil, and is created with mode.
//
// As in git, the temporary file is also the lock: whoever creates PATH.new holds
// it, and renaming it both commits the change and releases the lock. That works
// on every system and file system, and leaves nothing behind.
func Update(path string, mode fs.FileMode, change func(old []byte) ([]byte, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	temp, err := createExclusive(path+".new", mode)
	if err != nil {
		return err
	}
	changed, err := writeChanged(temp, path, change)
	return commit(temp, path, changed, err)
}

// Replace puts data at path in one step, for its owner alone. Of several who do
// so at once, the last wins. A crash can leave a temporary file, PATH.NUMBER, behind.
func Replace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	temp, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = temp.Write(data)
	return commit(temp, path, true, errors.Join(err, temp.Sync()))
}

// commit closes a temporary file, and either renames or removes it.
func commit(temp *os.File, path string, wanted bool, err error) error {
	if err = errors.Join(err, temp.Close()); err == nil && wanted {
		if err = retry(isBusy, func() error { return os.Rename(temp.Name(), path) }); err == nil {
			return nil
		}
	}
	return errors.Join(err, os.Remove(temp.Name()))
}

func createExclusive(name string, mode fs.FileMode) (temp *os.File, err error) {
	err = retry(func(err error) bool { return errors.Is(err, fs.ErrExist) || isBusy(err) }, func() error {
		temp, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s is in the way; if no other mcpgate is writing it, remove it and try again", name)
	}
	return temp, err
}

func writeChanged(temp *os.File, path string, change func([]byte) ([]byte, error)) (changed bool, err error) {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	data, err := change(old)
	if err != nil || bytes.Equal(old, data) {
		return false, err
	}
	if info, err := os.Stat(path); err == nil {
		if err := temp.Chmod(info.Mode().Perm()); err != nil {
			return false, err
		}
	}
	if _, err := temp.Write(data); err != nil {
		return false, err
	}
	return true, temp.Sync()
}

// isBusy reports whether err may be Windows refusing a file that a reader has open.
func isBusy(err error) bool {
	return runtime.GOOS == "windows" && errors.Is(err, fs.ErrPermission)
}

func retry(transient func(error) bool, try func() error) error {
	for deadline := time.Now().Add(retryTimeout); ; time.Sleep(retryInterval) {
		if err := try(); err == nil || !transient(err) || time.Now().After(deadline) {
			return err
		}
	}
}

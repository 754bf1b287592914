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
	patience = 10 * time.Second
	pause    = 10 * time.Millisecond
)

// Update replaces the file at path with what change makes of it. A file that
// does not exist is given as nil, and is created with mode.
//
// As in git, the draft is also the mutex: whoever creates PATH.new has the
// turn, and renaming it both publishes the change and ends the turn. That holds
// on every system and file system, and leaves nothing behind.
func Update(path string, mode fs.FileMode, change func(old []byte) ([]byte, error)) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	draft, err := takeTurn(path+".new", mode)
	if err != nil {
		return err
	}
	changed, err := fill(draft, path, change)
	return publish(draft, path, changed, err)
}

// Replace puts data at path in one step, for its owner alone. Of several who do
// so at once, the last wins. A crash can leave a draft, PATH.NUMBER, behind.
func Replace(path string, data []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	_, err = draft.Write(data)
	return publish(draft, path, true, errors.Join(err, draft.Sync()))
}

// publish closes a draft, and either renames or removes it.
func publish(draft *os.File, path string, wanted bool, err error) error {
	if err = errors.Join(err, draft.Close()); err == nil && wanted {
		if err = retry(isBusy, func() error { return os.Rename(draft.Name(), path) }); err == nil {
			return nil
		}
	}
	return errors.Join(err, os.Remove(draft.Name()))
}

func takeTurn(name string, mode fs.FileMode) (draft *os.File, err error) {
	err = retry(func(err error) bool { return errors.Is(err, fs.ErrExist) || isBusy(err) }, func() error {
		draft, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		return err
	})
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s is in the way; if no other mcpgate is writing it, remove it and try again", name)
	}
	return draft, err
}

func fill(draft *os.File, path string, change func([]byte) ([]byte, error)) (changed bool, err error) {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return false, err
	}
	data, err := change(old)
	if err != nil || bytes.Equal(old, data) {
		return false, err
	}
	if info, err := os.Stat(path); err == nil {
		if err := draft.Chmod(info.Mode().Perm()); err != nil {
			return false, err
		}
	}
	if _, err := draft.Write(data); err != nil {
		return false, err
	}
	return true, draft.Sync()
}

// isBusy reports whether err may be Windows refusing a file that a reader has open.
func isBusy(err error) bool {
	return runtime.GOOS == "windows" && errors.Is(err, fs.ErrPermission)
}

func retry(passing func(error) bool, try func() error) error {
	for deadline := time.Now().Add(patience); ; time.Sleep(pause) {
		if err := try(); err == nil || !passing(err) || time.Now().After(deadline) {
			return err
		}
	}
}

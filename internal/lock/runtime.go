package lock

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
)

// maxRuntimeItems bounds the record of a server that keeps making up names.
const maxRuntimeItems = 2000

// A RuntimeRecord is a file with the tools and prompts that a gateway saw an upstream
// list after its start, or in an isolated session. A fresh start does not show those,
// so it is from here that they are offered for approval. Nothing is served from it.
//
// It has the format of a lock. The zero value records nothing.
type RuntimeRecord struct {
	Path     string
	upstream string
}

// RuntimeRecordOf returns the record of an upstream that lockFile does or could pin.
func RuntimeRecordOf(stateDir, lockFile, upstream string) RuntimeRecord {
	if stateDir == "" || lockFile == "" {
		return RuntimeRecord{}
	}
	// A gateway and a command may reach one folder by different paths.
	folder, _ := filepath.Abs(filepath.Dir(lockFile))
	if target, err := filepath.EvalSymlinks(folder); err == nil {
		folder = target
	}
	identity := sha256.Sum256(fmt.Appendf(nil, "%q %q", folder, upstream))
	return RuntimeRecord{filepath.Join(stateDir, "runtime", fmt.Sprintf("%x.json", identity)), upstream}
}

// Read returns what is recorded.
func (r RuntimeRecord) Read() (Pin, error) {
	if r.Path == "" {
		return Pin{}, nil
	}
	file, err := Read(r.Path)
	if err != nil {
		return Pin{}, fmt.Errorf("cannot read %s, which has the tools that %s listed at run time; delete it, and a gateway will record them again", r.Path, r.upstream)
	}
	return file[r.upstream], nil
}

// Add records the tools and prompts of seen, in place of any with the same names.
func (r RuntimeRecord) Add(seen Pin) error {
	if len(seen.Tools)+len(seen.Prompts) == 0 {
		return nil
	}
	return r.update(seen.Merge)
}

// Drop takes out what a server turns out to list when it starts.
func (r RuntimeRecord) Drop(atStart Pin) error {
	return r.update(func(old Pin) Pin { return old.Without(atStart) })
}

// Delete forgets all that is recorded.
func (r RuntimeRecord) Delete() error {
	if err := os.Remove(r.Path); r.Path != "" && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (r RuntimeRecord) update(change func(Pin) Pin) error {
	old, err := r.Read()
	if err != nil || r.Path == "" {
		return err
	}
	next := change(old)
	if slices.EqualFunc(slices.Concat(old.Tools, old.Prompts), slices.Concat(next.Tools, next.Prompts), func(a, b Item) bool { return reflect.DeepEqual(a, b) }) {
		return nil
	}
	if len(next.Tools)+len(next.Prompts) > maxRuntimeItems {
		return fmt.Errorf("%s would have more than %d tools and prompts; delete it to start afresh", r.Path, maxRuntimeItems)
	}
	if err := os.MkdirAll(filepath.Dir(r.Path), 0o700); err != nil {
		return err
	}
	return Update(r.Path, func(file File) error {
		file[r.upstream] = change(file[r.upstream])
		return nil
	})
}

// Merge returns p with those tools and prompts of other whose names it lacks.
func (p Pin) Merge(other Pin) Pin {
	p.Tools, p.Prompts = sorted(slices.Concat(p.Tools, other.Tools)), sorted(slices.Concat(p.Prompts, other.Prompts))
	return p
}

// Without returns the tools and prompts of p whose names other lacks.
func (p Pin) Without(other Pin) Pin {
	without := func(items, others []Item) []Item {
		return slices.DeleteFunc(slices.Clone(items), func(item Item) bool {
			_, found := find(others, item.Name)
			return found
		})
	}
	return Pin{Tools: without(p.Tools, other.Tools), Prompts: without(p.Prompts, other.Prompts)}
}

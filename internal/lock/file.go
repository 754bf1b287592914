// Package lock reads and writes mcpgate.lock, which records what a person
// approved of each upstream, and tells how a server has drifted from that.
//
// It holds what the upstream said and nothing that mcpgate made of it, so a new
// mcpgate never finds drift that an old one did not. docs/reference/lock.md gives the format.
package lock

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	encodings "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/mcpgate/mcpgate/internal/atomicfile"
	"github.com/mcpgate/mcpgate/internal/printable"
	"github.com/mcpgate/mcpgate/internal/wire"
)

// FileName is what the lock is called, in the configuration's folder.
const FileName = "mcpgate.lock"

// version changes with any key that is added: a reader refuses what it does not
// know, since that might be a restriction. Version 2 added a pin's "server".
const version = 2

// A File is the pins of a lock, by the upstream's name.
type File map[string]Pin

// An Error is a lock that exists and cannot be used.
type Error struct {
	Path string
	Err  error
}

func (e *Error) Error() string { return e.Path + ": " + e.Err.Error() }

// Read returns the lock at path. If there is none, nothing is pinned.
func Read(path string) (File, error) {
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) {
		return File{}, nil // A link to nothing, though, is a lock that was lost.
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, &Error{path, fmt.Errorf("cannot be read: %w", errors.Unwrap(err))}
	}
	return parse(path, data)
}

// Update changes the lock at path in one step. Other processes wait their turn.
func Update(path string, change func(File) error) error {
	return atomicfile.Update(path, 0o644, func(old []byte) (data []byte, err error) {
		file := File{}
		if old != nil {
			if file, err = parse(path, old); err != nil {
				return nil, err
			}
		}
		if err := change(file); err != nil || old == nil && len(file) == 0 {
			return nil, err
		}
		return file.encode()
	})
}

func parse(path string, data []byte) (File, error) {
	data, _, err := transform.Bytes(encodings.BOMOverride(transform.Nop), data)
	if bytes.Contains(data, []byte("\n<<<<<<< ")) {
		return nil, &Error{path, errors.New("has a merge conflict; keep either side, then run `mcpgate approve`")}
	}
	var top wire.Object
	if err == nil {
		top, err = wire.ParseObject(data)
	}
	theirs, _ := strconv.Atoi(string(top.Get("version")))
	if theirs > version {
		return nil, &Error{path, fmt.Errorf("has version %d, and this mcpgate reads up to version %d; upgrade mcpgate", theirs, version)}
	}
	var file File
	if err == nil {
		file, err = readFile(top, theirs)
	}
	if err != nil {
		return nil, &Error{path, fmt.Errorf("is damaged (%w); restore it from version control, or delete it and run `mcpgate approve`", err)}
	}
	return file, nil
}

func readFile(top wire.Object, fileVersion int) (File, error) {
	if fileVersion < 1 {
		return nil, fmt.Errorf(`expected "version": 1 to %d`, version)
	}
	if rest := top.Without("version").Without("upstreams"); len(rest) > 0 {
		return nil, fmt.Errorf("unknown key %q", rest[0].Key)
	}
	upstreams, err := wire.ParseObject(top.Get("upstreams"))
	if err != nil {
		return nil, fmt.Errorf("upstreams: %w", err)
	}
	file := File{}
	for _, upstream := range upstreams {
		if file[upstream.Key], err = readPin(upstream.Value, fileVersion); err != nil {
			return nil, fmt.Errorf("upstream %q: %w", upstream.Key, err)
		}
	}
	return file, nil
}

func readPin(data []byte, fileVersion int) (pin Pin, err error) {
	fields, err := wire.ParseObject(data)
	if err != nil {
		return pin, err
	}
	for _, field := range fields {
		switch key := field.Key; {
		case key == "server" && fileVersion >= 2:
			err = json.Unmarshal(field.Value, &pin.Server, json.RejectUnknownMembers(true))
		case key == "instructions":
			err = json.Unmarshal(field.Value, &pin.Instructions, jsontext.AllowInvalidUTF8(true))
		case key == "prompts":
			pin.Prompts, err = readItems(field.Value)
		case key == "tools":
			pin.Tools, err = readItems(field.Value)
		default:
			err = errors.New("unknown key")
		}
		if err != nil {
			return pin, fmt.Errorf("%s: %w", field.Key, err)
		}
	}
	return pin, nil
}

func readItems(data []byte) ([]Item, error) {
	members, err := wire.ParseObject(data)
	if err != nil {
		return nil, err
	}
	items := make([]Item, len(members))
	for i, m := range members {
		if fields, err := wire.ParseObject(m.Value); err != nil || m.Key == "" || fields.Text("name") != m.Key {
			return nil, fmt.Errorf("%q is not a definition of that name", m.Key)
		}
		items[i] = Item{m.Key, respell(m.Value)}
	}
	return sorted(items), nil
}

// encode writes the oldest version that can hold f, so that a lock stays readable by
// older releases until an approval records a server.
func (f File) encode() ([]byte, error) {
	needed := 1
	var upstreams wire.Object
	for _, name := range slices.Sorted(maps.Keys(f)) {
		pin := f[name]
		var fields wire.Object
		if pin.Server != (Server{}) {
			server, err := json.Marshal(pin.Server)
			if err != nil {
				return nil, err
			}
			fields, needed = fields.With("server", server), 2
		}
		if pin.Instructions != "" {
			fields = fields.With("instructions", wire.String(pin.Instructions))
		}
		if len(pin.Prompts) > 0 {
			fields = fields.With("prompts", encodeItems(pin.Prompts))
		}
		upstreams = append(upstreams, wire.Member{Key: name, Value: fields.With("tools", encodeItems(pin.Tools)).JSON()})
	}
	top := wire.Object{{Key: "version", Value: []byte(strconv.Itoa(needed))}, {Key: "upstreams", Value: upstreams.JSON()}}
	text, err := jsontext.AppendFormat(nil, top.JSON(), jsontext.WithIndent("  "), jsontext.AllowDuplicateNames(true))
	if err != nil {
		return nil, fmt.Errorf("a definition cannot be written to the lock: %w", err)
	}
	return []byte(printable.ForReview(string(text)) + "\n"), nil
}

func encodeItems(items []Item) []byte {
	var members wire.Object
	for _, item := range sorted(items) {
		members = append(members, wire.Member{Key: item.Name, Value: item.Definition})
	}
	return members.JSON()
}

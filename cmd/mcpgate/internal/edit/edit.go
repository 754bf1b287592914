// Package edit adds and removes one entry of a YAML or JSON file, and leaves
// the rest as its owner wrote it: comments, order, blank lines and encoding.
package edit

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"

	"github.com/mcpgate/mcpgate/cmd/mcpgate/internal/userfile"
	"github.com/mcpgate/mcpgate/internal/atomicfile"
)

// Update replaces the text of the file at path with what change makes of it. A
// file that does not exist is given as empty, and created for its owner alone.
func Update(path string, change func(userfile.File) ([]byte, error)) error {
	return atomicfile.Update(path, 0o600, func(old []byte) ([]byte, error) {
		file, err := userfile.Read(path, bytes.NewReader(old))
		if err != nil {
			return nil, err
		}
		text, err := change(file)
		if err != nil || bytes.Equal(text, file.Text) {
			return old, err
		}
		return encodeLike(old, text)
	})
}

// encodeLike gives text the line ends and the encoding of old.
func encodeLike(old, text []byte) ([]byte, error) {
	if bytes.IndexByte(old, '\r') >= 0 {
		text = bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))
	}
	switch {
	case bytes.HasPrefix(old, []byte("\ufeff")):
		return slices.Concat([]byte("\ufeff"), text), nil
	case bytes.HasPrefix(old, []byte{0xff, 0xfe}):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	case bytes.HasPrefix(old, []byte{0xfe, 0xff}):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().Bytes(text)
	}
	return text, nil
}

// Insert returns the file's text with name and value last in a top-level
// section, which it adds if need be. The value's keys come from its yaml and
// json tags.
func Insert(file userfile.File, section, name string, value any) ([]byte, error) {
	if isJSON(file) {
		return insertJSON(file, section, name, value)
	}
	return insertYAML(file, section, name, value)
}

// Delete returns the file's text without the entry, which must be there.
// Comments around it stay.
func Delete(file userfile.File, section, name string) ([]byte, error) {
	if isJSON(file) {
		return deleteJSON(file, section, name)
	}
	return deleteYAML(file, section, name)
}

func isJSON(file userfile.File) bool {
	tree, err := file.JSONTree()
	return err == nil && tree.Kind == yaml.MappingNode || strings.HasPrefix(strings.ToLower(filepath.Ext(file.Name)), ".json")
}

func notEditable(file userfile.File, section, name string) error {
	return file.Errorf(0, "cannot change %s.%s and leave the rest as it is, perhaps for a YAML anchor; edit the file by hand", section, name)
}

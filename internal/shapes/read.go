package shapes

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/mcpgate/mcpgate/internal/jsontree"
)

// maxFileBytes is the most that the arguments of a call may hold.
const maxFileBytes = jsontree.MaxBytes

func fileTooLarge() error {
	return refuse(fileTooBig, "a file can be edited only up to %d MiB", maxFileBytes>>20)
}

// A reader looks at an upstream's files.
type reader struct {
	Server
	upstream Upstream
}

// A fileState is what a path holds.
type fileState struct {
	exists bool
	text   string
}

// isFatal reports whether an error is not the upstream's answer, and so ends the edit.
func isFatal(err error) bool {
	_, answered := errors.AsType[*ToolError](err)
	_, refused := errors.AsType[*Refusal](err)
	return err != nil && !answered && !refused && !errors.Is(err, errNoResult)
}

// resolve makes a path canonical, so that a policy rule about it cannot be
// bypassed with ".." or with a relative path.
func (r *reader) resolve(ctx context.Context, name string) (string, error) {
	if err := checkPath(name); err != nil {
		return "", err
	}
	if IsAbs(name) || r.Root == "" && r.Roots.Name == "" {
		return clean(name), nil
	}
	if r.Root == "" {
		listing, err := r.text(ctx, r.Roots, "")
		if isFatal(err) {
			return "", err
		}
		roots := strings.Split(listing, "\n")
		first := slices.IndexFunc(roots, IsAbs)
		if first < 0 {
			return "", refuse(badPath, "give an absolute path, since the server's root could not be learnt: %.300v", cmp.Or(err, errors.New("it names none")))
		}
		r.Root = roots[first]
	}
	return clean(r.Root + "/" + name), nil
}

// read returns a file exactly as it is, or refuses it.
func (r *reader) read(ctx context.Context, path string) (fileState, error) {
	text, err := r.text(ctx, r.Read, path)
	if r.isNotFound(err, path) {
		return fileState{}, nil
	}
	if _, failed := errors.AsType[*ToolError](err); failed || errors.Is(err, errNoResult) {
		return fileState{}, refuse(unreadable, "cannot be read: %.500v", err)
	}
	if err != nil {
		return fileState{}, err
	}
	if strings.ContainsRune(text, utf8.RuneError) {
		err = r.checkBytes(ctx, path, text)
	}
	return fileState{exists: true, text: text}, err
}

// checkBytes finds out whether a replacement character is in the file, or stands
// for bytes that the upstream could not decode and that writing would destroy.
func (r *reader) checkBytes(ctx context.Context, path, text string) error {
	if r.ReadBytes.Name != "" {
		blocks, err := content(r.upstream(ctx, r.ReadBytes.Call(path, "")))
		if isFatal(err) {
			return err
		}
		if err == nil && len(blocks) == 1 {
			encoded := cmp.Or(blocks[0].Object("resource").Text("blob"), blocks[0].Text("data"))
			if encoded == base64.StdEncoding.EncodeToString([]byte(text)) {
				return nil
			}
			return refuse(notUTF8, "is not valid UTF-8, so it cannot be edited as text")
		}
	}
	return refuse(notUTF8, "is read with U+FFFD in it, which may stand for bytes that are not valid UTF-8, so it cannot be edited as text")
}

// text calls a tool that answers with one block of text.
func (r *reader) text(ctx context.Context, tool Tool, path string) (string, error) {
	blocks, err := content(r.upstream(ctx, tool.Call(path, "")))
	if err != nil {
		return "", err
	}
	if len(blocks) != 1 || jsontext.Value(blocks[0].Get("text")).Kind() != '"' {
		return "", refuse(unreadable, "cannot be read: %s did not answer with one block of text", tool.Name)
	}
	// Its only error is for bad UTF-8, which it turns into U+FFFD as a server would.
	text, _ := jsontext.AppendUnquote(nil, blocks[0].Get("text"))
	return string(text), nil
}

// isNotFound reports whether an upstream's error says that path does not exist.
// MCP has no error code for that, so it searches the message.
func (r *reader) isNotFound(err error, path string) bool {
	failure, ok := errors.AsType[*ToolError](err)
	if !ok {
		return false
	}
	phrases := []string{"enoent", "no such file", "not found", "does not exist", "cannot find"}
	if r.NotFound != "" {
		phrases = []string{strings.ToLower(r.NotFound)}
	}
	message := strings.ToLower(failure.Message)
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		// The message quotes the path, which may itself hold the words.
		quoted := strings.Count(strings.ToLower(path), phrase) * strings.Count(message, strings.ToLower(path))
		return strings.Count(message, phrase) > quoted
	})
}

// folderMissing reports whether the upstream says that a folder is not there.
// Without a tool to list it, reading it fails in one way or another.
func (r *reader) folderMissing(ctx context.Context, path string) (bool, error) {
	_, err := content(r.upstream(ctx, cmp.Or(r.List, r.Read).Call(path, "")))
	if isFatal(err) {
		return false, err
	}
	return r.isNotFound(err, path), nil
}

// show answers a view, of a file or else of a folder.
func (r *reader) show(ctx context.Context, v view) (string, error) {
	path, err := r.resolve(ctx, v.path)
	if err != nil {
		return "", err
	}
	file, err := r.read(ctx, path)
	if refusal, ok := errors.AsType[*Refusal](err); ok && refusal.Rule == unreadable && r.List.Name != "" {
		if listing, err := r.text(ctx, r.List, path); err == nil || isFatal(err) {
			return cmp.Or(listing, "The folder is empty."), err
		}
	}
	if err == nil && !file.exists {
		err = refuse(noSuchFile, "does not exist")
	}
	if err != nil {
		return "", withPath(path, err)
	}
	shown, err := v.show(file.text)
	return shown, withPath(path, err)
}

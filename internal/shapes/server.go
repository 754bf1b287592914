package shapes

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// A Server says which of an upstream's tools do what. A tool with no name is one
// that it lacks.
type Server struct {
	Read, Write, MakeFolder, Move, Delete, List Tool
	// ReadBytes returns a file in base64, and Roots the folders that are served, one a line.
	ReadBytes, Roots Tool
	// Root is where relative paths start. If empty, that is the first of Roots,
	// and without those it is left to the upstream.
	Root string
	// NotFound is what the upstream says of a missing file, if not the usual words.
	NotFound string
}

// A Tool is one of an upstream's tools, with the names of its arguments.
type Tool struct {
	Name              string
	Path, Content, To string
}

// A Call runs one of an upstream's tools. Its arguments are in the upstream's own shape.
type Call struct {
	Tool      string
	Arguments json.RawMessage
	// Path repeats the path argument, for messages.
	Path string
}

// Call takes a path, and the content or destination if the tool has one.
func (t Tool) Call(path, second string) Call {
	var arguments wire.Object
	for _, m := range [][2]string{{t.Path, path}, {t.Content, second}, {t.To, second}} {
		if m[0] != "" {
			arguments = append(arguments, wire.Member{Key: m[0], Value: wire.String(m[1])})
		}
	}
	return Call{Tool: t.Name, Arguments: arguments.JSON(), Path: path}
}

// An Upstream makes a call and returns its result. An error of the upstream's
// own is a [*ToolError]; any other ends the edit, and is returned as it is.
type Upstream func(context.Context, Call) (json.RawMessage, error)

// A ToolError is an upstream's answer that it could not do what was asked.
type ToolError struct{ Message string }

func (e *ToolError) Error() string { return e.Message }

// content returns the blocks of a result, or its error.
func content(result json.RawMessage, err error) ([]wire.Object, error) {
	if err != nil {
		return nil, err
	}
	fields, err := wire.ParseObject(result)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNoResult, err)
	}
	items, err := wire.ParseArray(fields.Get("content"))
	blocks, words := make([]wire.Object, len(items)), make([]string, len(items))
	for i, item := range items {
		blocks[i], _ = wire.ParseObject(item) // A malformed block is of no type.
	}
	if string(fields.Get("isError")) == "true" {
		for i, block := range blocks {
			words[i] = block.Text("text")
		}
		// A gateway, this one or the next, marks an error after which the tool may have run.
		if outcome := fields.Object("_meta").Object("mcpgate/failure").Text("outcome"); outcome != "" && outcome != "not_sent" {
			return nil, fmt.Errorf("%w: %s", errNoResult, strings.Join(words, " "))
		}
		return nil, &ToolError{strings.Join(words, " ")}
	}
	// This may be a request for more input, which an edit has no way to pass on.
	if kind := fields.Text("resultType"); kind != "" && kind != "complete" || err != nil && fields.Get("structuredContent") == nil {
		return nil, errNoResult
	}
	return blocks, nil
}

var errNoResult = errors.New("the server's answer is not a finished result")

package shapes

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
)

type object = map[string]any

// A disk is an upstream that keeps files in memory, and words its errors as Node does.
type disk struct {
	files map[string]string
	links map[string]string
	full  string   // a path that cannot be written
	calls []string // each as "TOOL PATH"
}

func everyTool() Server {
	return Server{
		Read:       Tool{Name: "read", Path: "path"},
		ReadBytes:  Tool{Name: "bytes", Path: "path"},
		List:       Tool{Name: "list", Path: "path"},
		Roots:      Tool{Name: "roots"},
		Write:      Tool{Name: "write", Path: "path", Content: "text"},
		MakeFolder: Tool{Name: "mkdir", Path: "path"},
		Move:       Tool{Name: "move", Path: "path", To: "to"},
		Delete:     Tool{Name: "delete", Path: "path"},
	}
}

func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value) // which, like a server, turns bad UTF-8 into U+FFFD
	return data
}

func (d *disk) call(_ context.Context, call Call) (json.RawMessage, error) {
	var args struct{ Path, Text, To string }
	if err := json.Unmarshal(call.Arguments, &args); err != nil {
		return nil, err
	}
	d.calls = append(d.calls, strings.TrimSpace(call.Tool+" "+args.Path))
	reply := func(text string, failed bool) (json.RawMessage, error) {
		return encode(object{"content": []object{{"type": "text", "text": text}}, "isError": failed}), nil
	}
	path := args.Path
	if target, ok := d.links[path]; ok {
		path = target
	}
	text, exists := d.files[path]
	inside := slices.DeleteFunc(slices.Sorted(maps.Keys(d.files)), func(name string) bool { return !strings.HasPrefix(name, path+"/") })
	switch {
	case call.Tool == "roots":
		return reply("Allowed directories:\n/p\n/other", false)
	case call.Tool == "write" && path == d.full:
		return reply("ENOSPC: no space left on device", true)
	case call.Tool == "write":
		d.files[path] = args.Text
	case call.Tool == "mkdir":
	case strings.HasPrefix(path, "/locked/"):
		return reply("EACCES: permission denied, open '"+path+"'", true)
	case call.Tool == "list" && (len(inside) > 0 || path == "/p"):
		return reply(strings.Join(inside, "\n"), false)
	case len(inside) > 0:
		return reply("EISDIR: illegal operation on a directory, read", true)
	case !exists:
		return reply("ENOENT: no such file or directory, open '"+path+"'", true)
	case call.Tool == "read":
		return reply(text, false)
	case call.Tool == "bytes":
		return encode(object{"content": []object{{"type": "resource", "resource": object{"blob": base64.StdEncoding.EncodeToString([]byte(text))}}}}), nil
	case call.Tool == "move":
		d.files[args.To] = text
		fallthrough
	default:
		delete(d.files, path)
	}
	return reply("ok", false)
}

// edit runs a call from start to end, and returns the text of its result.
func (d *disk) edit(ctx context.Context, server Server, shape Shape, args object) (string, error) {
	request, err := shape.Parse(encode(args))
	if err != nil {
		return "", err
	}
	plan, err := server.Plan(ctx, request, d.call)
	if err != nil {
		return "", err
	}
	outcome := plan.Apply(ctx, func(ctx context.Context, i int) (json.RawMessage, error) { return d.call(ctx, plan.Steps[i].Call) })
	var result struct{ Content []struct{ Text string } }
	if err := json.Unmarshal(outcome.Result(), &result); err != nil {
		return "", err
	}
	return result.Content[0].Text, outcome.Err
}

// wantRefusal checks a refusal against the start of "RULE POINTER: MESSAGE".
func wantRefusal(t *testing.T, err error, want string) {
	t.Helper()
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok {
		t.Fatalf("got %v, want the refusal %q", err, want)
	}
	if got := fmt.Sprintf("%s %s: %s", refusal.Rule, refusal.Pointer, refusal.Message); !strings.HasPrefix(got, want) {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func patchOf(lines ...string) object {
	return object{"input": beginPatch + "\n" + strings.Join(lines, "\n") + "\n" + endPatch + "\n"}
}

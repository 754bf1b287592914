package tasktest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/mcpgate/mcpgate/internal/wire"
)

// question asks about a file, if there is one.
func question(filename string) json.RawMessage {
	return fmt.Appendf(nil, `{"message":%q,"requestedSchema":{"type":"object","properties":{"name":{"type":"string"},"confirm":{"type":"boolean"}}}}`,
		strings.TrimSpace("Go on? "+filename))
}

// A task has no goroutine: its status follows from the time and from its answers.
type task struct {
	id, session  string
	created, due time.Time
	open         []string // the keys of its unanswered requests
	filename     string   // what they are about
	cancelled    bool
	// text and structured make its result, unless err is set.
	text       string
	structured json.RawMessage
	isError    bool
	err        error
}

// tools gives the properties of each tool, and its taskSupport.
func tools() map[string][2]string {
	return map[string][2]string{
		"greet":               {`"name":{"type":"string"}`, "forbidden"},
		"slow_compute":        {`"seconds":{"type":"number"},"label":{"type":"string"}`, "optional"},
		"failing_job":         {``, "required"},
		"protocol_error_job":  {``, "required"},
		"confirm_delete":      {`"filename":{"type":"string"}`, "required"},
		"multi_input":         {``, "required"},
		"test_tool_with_task": {``, "required"},
		// Its structuredContent is its arguments, which may not fit its output schema.
		"count": {`"seconds":{"type":"number"},"n":{"type":"integer"},"note":{"type":"string"}`, "required"},
	}
}

func (s *Server) listTools() json.RawMessage {
	var definitions []json.RawMessage
	for name, tool := range tools() {
		definition := wire.Object{{Key: "name", Value: wire.String(name)}, {Key: "inputSchema", Value: json.RawMessage(`{"type":"object","properties":{` + tool[0] + `}}`)}}
		if !s.Stateless {
			definition = definition.With("execution", json.RawMessage(`{"taskSupport":"`+tool[1]+`"}`))
		}
		if name == "count" {
			definition = definition.With("outputSchema", json.RawMessage(`{"type":"object","required":["n"]}`))
		}
		definitions = append(definitions, definition.JSON())
	}
	slices.SortFunc(definitions, slices.Compare)
	return wire.Object{{Key: "tools", Value: wire.Array(definitions...)}}.JSON()
}

func (s *Server) callTool(in request) (json.RawMessage, error) {
	name, arguments := in.params.Text("name"), in.params.Object("arguments")
	seconds, _ := strconv.ParseFloat(string(arguments.Get("seconds")), 64)
	t := &task{id: fmt.Sprint("upstream-task-", len(s.tasks)), session: in.session, created: time.Now(), text: "Done"}
	t.due = t.created.Add(time.Duration(seconds * float64(time.Second)))
	switch support := tools()[name][1]; {
	case support == "required" && !in.takesTasks && s.Stateless:
		return nil, wire.MissingExtension(wire.ExtensionTasks)
	case support == "required" && !in.takesTasks, support == "":
		return nil, wire.Errorf(wire.CodeMethodNotFound, "the tool cannot be called in this way")
	case name == "greet":
		t.text = "Hello, " + arguments.Text("name") + "!"
		return t.result(), nil
	case !in.takesTasks:
		return t.result(), nil
	case name == "failing_job":
		t.isError = true
	case name == "protocol_error_job":
		t.err = wire.Errorf(wire.CodeInternal, "the job broke")
	case name == "confirm_delete":
		t.open, t.filename = []string{t.id + "-a"}, arguments.Text("filename")
	case name == "multi_input":
		t.open = []string{t.id + "-a", t.id + "-b"}
	case name == "count":
		t.structured = arguments.JSON()
	case name == "test_tool_with_task" && in.params.Get("inputResponses") == nil:
		return wire.Interim(inputRequests([]string{"user_name"}, ""), "asked"), nil
	case name == "test_tool_with_task":
		t.text = string(in.params.Get("inputResponses"))
	}
	s.tasks = append(s.tasks, t)
	if s.Stateless {
		return t.summary("working", "Ms").With("resultType", wire.String("task")).JSON(), nil
	}
	return wire.Object{{Key: "task", Value: t.summary("working", "").JSON()}}.JSON(), nil
}

// Finish lets every task end that only waits for its time.
func (s *Server) Finish() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, t := range s.tasks {
		t.due = time.Time{}
	}
}

func inputRequests(keys []string, filename string) (requests wire.Object) {
	for _, key := range keys {
		requests = requests.With(key, fmt.Appendf(nil, `{"method":"elicitation/create","params":%s}`, question(filename)))
	}
	return requests
}

func (t *task) ended() bool { return t.cancelled || len(t.open) == 0 && !time.Now().Before(t.due) }

func (t *task) takeResponse(m wire.Message) {
	t.takeInput(strings.Trim(string(m.ID), `"`), slices.Concat(m.Result, m.Error))
}

// takeInput quotes an answer in the task's result.
func (t *task) takeInput(key string, answer json.RawMessage) {
	if i := slices.Index(t.open, key); i >= 0 {
		fields, _ := wire.ParseObject(answer)
		t.open, t.text = slices.Delete(t.open, i, i+1), t.text+" "+fields.Text("action")+fields.Text("message")
	}
}

func (t *task) result() json.RawMessage {
	result := wire.Object{
		{Key: "content", Value: json.RawMessage(`[{"type":"text","text":` + string(wire.String(t.text)) + `}]`)},
		{Key: "structuredContent", Value: t.structured},
	}
	if t.isError {
		result = result.With("isError", json.RawMessage("true"))
	}
	return result.JSON()
}

func (t *task) summary(status, unit string) wire.Object {
	created := wire.String(t.created.UTC().Format(time.RFC3339))
	return wire.Object{
		{Key: "taskId", Value: wire.String(t.id)}, {Key: "status", Value: wire.String(status)}, {Key: "statusMessage", Value: wire.String("It is " + status)},
		{Key: "createdAt", Value: created}, {Key: "lastUpdatedAt", Value: created},
		{Key: "ttl" + unit, Value: json.RawMessage("600000")}, {Key: "pollInterval" + unit, Value: json.RawMessage("50")},
	}
}

func (t *task) describe(extension bool) wire.Object {
	status, detail := "completed", wire.Member{Key: "result", Value: wire.Stateless.Result(wire.MethodCallTool, t.result())}
	switch {
	case t.cancelled:
		status, detail = "cancelled", wire.Member{}
	case len(t.open) > 0:
		status, detail = "input_required", wire.Member{Key: "inputRequests", Value: inputRequests(t.open, t.filename).JSON()}
	case !t.ended():
		status, detail = "working", wire.Member{}
	case t.err != nil, t.isError && !extension:
		status, detail = "failed", wire.Member{Key: "error", Value: wire.Response(nil, nil, t.err).Error}
	}
	if extension {
		return append(t.summary(status, "Ms"), detail)
	}
	return t.summary(status, "")
}

// streamResult answers tasks/result. It is called with s.mu, and lets go of that while it waits.
func (s *Server) streamResult(w http.ResponseWriter, r *http.Request, in request) {
	t := s.find(in)
	related := wire.Member{Key: "_meta", Value: fmt.Appendf(nil, `{%q:{"taskId":%q}}`, wire.MetaRelatedTask, t.id)}
	w.Header().Set("Content-Type", "text/event-stream")
	for _, key := range t.open {
		sendEvent(w, wire.Message{ID: wire.String(key), Method: wire.MethodElicit, Params: wire.Append(question(t.filename), related)})
	}
	for !t.ended() && r.Context().Err() == nil {
		s.mu.Unlock()
		time.Sleep(5 * time.Millisecond)
		s.mu.Lock()
	}
	err := t.err
	if t.cancelled {
		err = wire.Errorf(wire.CodeInternal, "the task has no result")
	}
	sendEvent(w, wire.Response(in.ID, wire.Append(t.result(), related), err))
}

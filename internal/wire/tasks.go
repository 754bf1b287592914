package wire

import (
	"encoding/json"

	"github.com/mark3labs/mcp-go/mcp"
)

// Tasks have two forms: that of revision 2025-11-25, and that of [ExtensionTasks].

// The requests about tasks.
const (
	MethodGetTask    = "tasks/get"
	MethodCancelTask = "tasks/cancel"
	MethodTaskResult = "tasks/result" // only in 2025-11-25
	MethodListTasks  = "tasks/list"   // likewise
	MethodUpdateTask = "tasks/update" // only in the extension
)

// The notifications of a task's status.
const (
	MethodTaskStatus  = "notifications/tasks/status" // in 2025-11-25
	MethodTaskChanged = "notifications/tasks"        // in the extension
)

// MetaRelatedTask is the key of _meta that names the task which a message of 2025-11-25 is about.
const MetaRelatedTask = "io.modelcontextprotocol/related-task"

// HasCoreTasks reports whether tasks are part of the revision itself.
func (r Revision) HasCoreTasks() bool { return r == mcp.ProtocolVersion20251125 }

// CreatedTask returns the task in the result of a call, or nil if the result is the tool's own.
func (r Revision) CreatedTask(result json.RawMessage) Object {
	task, _ := ParseObject(result)
	if r != Stateless && task.Get("content") == nil {
		task = task.Object("task")
	} else if r != Stateless || task.Text("resultType") != "task" {
		return nil
	}
	if task.Text("taskId") == "" {
		return nil
	}
	return task
}

// routingTask returns the id that belongs in the Mcp-Name header of a request about a task.
func routingTask(method string, params Object) (id string, ok bool) {
	switch method {
	case MethodGetTask, MethodUpdateTask, MethodCancelTask:
		return params.Text("taskId"), true
	}
	return "", false
}

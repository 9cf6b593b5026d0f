package wire

import "strings"

// AboutTask reports whether a method is a request or a notification about tasks.
func AboutTask(method string) bool {
	return strings.HasPrefix(method, "tasks/") || strings.HasPrefix(method, "notifications/tasks")
}

// TaskID returns the id in a task, or in the params of a message about one.
func TaskID(object []byte) string { return String(Get(object, "taskId")) }

// TaskStatus says how far a task has come.
type TaskStatus string

// The statuses with which a task ends.
const (
	TaskCompleted TaskStatus = "completed"
	TaskFailed    TaskStatus = "failed"
	TaskCancelled TaskStatus = "cancelled"
)

// TaskState is what a server says of a task. Only the modern era includes the
// call's own result or error.
type TaskState struct {
	Status        TaskStatus
	Result, Error []byte
}

// ParseTaskState reads the result of a tasks/get or a tasks/cancel, or the params of a notification.
func ParseTaskState(object []byte) TaskState {
	var s TaskState
	for name, value := range Members(object) {
		switch {
		case absent(value):
		case string(name) == "status":
			s.Status = TaskStatus(String(value))
		case string(name) == "result":
			s.Result = value
		case string(name) == "error":
			s.Error = value
		}
	}
	return s
}

package redact

import "testing"

func TestKnownSecrets(t *testing.T) {
	got := New("true", "hunter2", "hunter2-and-more", "")("true: hunter2-and-more, hunter2")
	if want := "true: [redacted], [redacted]"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIsSecretVariable(t *testing.T) {
	for variable, want := range map[[2]string]bool{
		{"API_KEY", "hunter2"}:           true,
		{"ACCOUNT", "abc_9f8e7d6c5b4a3"}: true,
		{"USE_AUTH", "true"}:             false,
		{"REGION", "us-east-1"}:          false,
		{"DB", "Password=hunter2;"}:      false,
	} {
		if got := IsSecretVariable(variable[0], variable[1]); got != want {
			t.Errorf("%q: got %v", variable, got)
		}
	}
}

package upstreams

// Redactor returns a function that replaces the secrets in c, wherever a text
// has them, with "[redacted]". It is for whoever stores or shows what a server
// says, since servers echo what they are given.
func (c Config) Redactor() func(text string) string { return newSecrets(c).hide }

package wire

import (
	"crypto/tls"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// The types of frame and the error codes are those of RFC 9113.
const (
	frameData, frameHeaders, frameReset, frameSettings, frameGoAway = 0, 1, 3, 4, 7
	protocolError, internalError, refusedStream                     = 1, 2, 7
)

func frame(kind, flags, stream byte, payload ...byte) []byte {
	return append([]byte{0, 0, byte(len(payload)), kind, flags, 0, 0, 0, stream}, payload...)
}

// http2Server writes what answer returns for each request that it has read whole.
func http2Server(t *testing.T, answer func(stream byte) []byte) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			const prefaceBytes, endStream = 24, 1
			_, _ = io.CopyN(io.Discard, conn, prefaceBytes)
			_, _ = conn.Write(frame(frameSettings, 0, 0))
			for header := make([]byte, 9); ; {
				if _, err := io.ReadFull(conn, header); err != nil {
					return
				}
				_, _ = io.CopyN(io.Discard, conn, int64(header[1])<<8|int64(header[2]))
				if header[3] == frameData && header[4]&endStream != 0 {
					_, _ = conn.Write(answer(header[8]))
				}
			}
		},
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	t.Cleanup(server.CloseClientConnections)
	return server
}

func TestPostOverHTTP2IsRepeatedOnlyIfUnprocessed(t *testing.T) {
	reset := func(code byte) func(byte) []byte {
		return func(stream byte) []byte { return frame(frameReset, 0, stream, 0, 0, 0, code) }
	}
	goAway := func(byte) []byte { return frame(frameGoAway, 0, 0, make([]byte, 8)...) }
	for name, tt := range map[string]struct {
		fail               func(stream byte) []byte
		failures, received int32
		answered           bool
	}{
		"PROTOCOL_ERROR":          {reset(protocolError), 1, 1, false},
		"INTERNAL_ERROR":          {reset(internalError), 1, 1, false},
		"REFUSED_STREAM":          {reset(refusedStream), 1, 2, true},
		"REFUSED_STREAM for ever": {reset(refusedStream), 99, maxAttempts, false},
		"GOAWAY":                  {goAway, 1, 2, true},
	} {
		t.Run(name, func(t *testing.T) {
			var received atomic.Int32
			server := http2Server(t, func(stream byte) []byte {
				if received.Add(1) <= tt.failures {
					return tt.fail(stream)
				}
				const endStreamAndHeaders, status200 = 5, 0x88
				return frame(frameHeaders, endStreamAndHeaders, stream, status200)
			})
			client := &http.Client{Transport: NewHTTPTransport()}
			client.Transport.(transport).TLSClientConfig = server.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
			response, err := client.Post(server.URL, "application/json", strings.NewReader("{}"))
			if err == nil {
				response.Body.Close()
			}
			if (err == nil) != tt.answered || received.Load() != tt.received {
				t.Errorf("the server got it %d times, and the error is %v", received.Load(), err)
			}
		})
	}
}

package broker

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/coder/websocket"
	"github.com/nats-io/nats-server/v2/server"
)

// WebSocket serves NATS to browsers on the HTTP port. A connection passes the same gate as any other.
func (b *Broker) WebSocket() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// A page of any origin may connect, since a browser sends no token unless the page has one.
		socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{OriginPatterns: []string{"*"}})
		if err != nil {
			return // Accept has answered.
		}
		defer socket.CloseNow() //nolint:errcheck // Nobody is left to tell.
		conn, err := b.server.InProcessConn()
		if err != nil {
			return // The server is stopping.
		}
		socket.SetReadLimit(-1) // Messages are streamed, and the server has its own limits.

		var receiving sync.WaitGroup
		defer receiving.Wait()
		receiving.Go(func() {
			defer conn.Close()
			receive(r.Context(), socket, conn)
		})
		// However this ends, the connection is over. An orderly close lets the browser read the server's last words.
		_, _ = io.Copy(sender{r.Context(), socket}, conn)
		_ = conn.Close()
		_ = socket.Close(websocket.StatusNormalClosure, "")
	})
}

// receive passes on what the browser sends, as text or as binary, until either end closes.
func receive(ctx context.Context, socket *websocket.Conn, to io.Writer) {
	for buffer := make([]byte, 4096); ; {
		_, message, err := socket.Reader(ctx)
		if err == nil {
			_, err = io.CopyBuffer(to, message, buffer)
		}
		if err != nil {
			return
		}
	}
}

// sender gives up on a browser that has stopped reading as soon as the server would.
type sender struct {
	ctx    context.Context
	socket *websocket.Conn
}

func (s sender) Write(data []byte) (int, error) {
	ctx, cancel := context.WithTimeout(s.ctx, server.DEFAULT_FLUSH_DEADLINE)
	defer cancel()
	if err := s.socket.Write(ctx, websocket.MessageBinary, data); err != nil {
		return 0, err
	}
	return len(data), nil
}

package kubernetes

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"

	"github.com/fleetload/fleetload/aggregator/source"
)

const (
	// The server ends each watch after this long, and it is renewed from where it was.
	watchSeconds = 300
	// A watch that ends sooner than this with nothing to say is broken, and is not renewed.
	shortestWatch = time.Second
)

// mirror keeps what matters of each object of one kind, by UID, since names are reused.
//
// It is not an informer, which retries out of sight: its cache looks the same whether or
// not the server is there, and forgets an object that is deleted before anyone has looked.
type mirror[O metav1.Object, V any] struct {
	api      rest.Interface
	path     string
	optional bool                   // A server that lacks the kind has none of them.
	read     func(O, *V, time.Time) // Brings a value up to date with its object. It is called with mu held.
	cancel   context.CancelFunc     // Nil while there is no watch.
	ended    chan error             // Why the watch ended.

	mu      *sync.Mutex
	entries map[types.UID]*entry[V]
	current time.Time // When the entries were last known to be right.
}

type entry[V any] struct {
	value   V
	changed time.Time // When news of it last came.
	gone    time.Time // When it was deleted, or last seen if no watch saw that.
}

// follower is a mirror of any kind.
type follower interface {
	broken() error
	keep(ctx context.Context, answered time.Time) error
	forget(before time.Time)
	stop()
}

func newMirror[O metav1.Object, V any](s *Scheduler, path string, read func(O, *V, time.Time)) *mirror[O, V] {
	return &mirror[O, V]{api: s.api, mu: &s.mu, path: path, read: read, entries: map[types.UID]*entry[V]{}, ended: make(chan error, 1)}
}

// keep lists the objects and begins to watch them. If it is watching
// already, it notes that they were right when the server last answered.
func (m *mirror[O, V]) keep(ctx context.Context, answered time.Time) error {
	if m.cancel != nil {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.current = source.Latest(m.current, answered)
		return nil
	}
	version, err := m.list(ctx)
	if m.optional && apierrors.IsNotFound(err) {
		return nil
	} else if err != nil {
		return explain("list "+path.Base(m.path), err)
	}
	// The watch outlives this call, which is bounded only while it opens.
	watching, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, cancel)()
	w, err := m.watch(watching, version)
	if err != nil {
		cancel()
		return explain("watch "+path.Base(m.path), err)
	}
	m.cancel = cancel
	go func() { m.ended <- m.follow(watching, w, version) }()
	return nil
}

// broken reports, once, a watch that has ended.
func (m *mirror[O, V]) broken() error {
	select {
	case err := <-m.ended:
		m.cancel()
		m.cancel = nil
		return fmt.Errorf("the watch of %s broke: %w", path.Base(m.path), err)
	default:
		return nil
	}
}

func (m *mirror[O, V]) stop() {
	if m.cancel != nil {
		m.cancel()
		<-m.ended //nolint:errcheck // It only says that it was cancelled.
		m.cancel = nil
	}
}

// forget drops the deleted objects that have been reported. It is called with mu held.
func (m *mirror[O, V]) forget(before time.Time) {
	maps.DeleteFunc(m.entries, func(_ types.UID, e *entry[V]) bool { return !e.gone.IsZero() && e.changed.Before(before) })
}

// list reads a page at a time, so that whole objects are never all in memory.
func (m *mirror[O, V]) list(ctx context.Context) (version string, err error) {
	began := time.Now()
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := m.request(options).Do(ctx).Get()
		if list, ok := page.(metav1.ListInterface); ok {
			version = list.GetResourceVersion()
		}
		return page, err
	})
	pages.PageBufferSize = 1
	if err := pages.EachListItem(ctx, metav1.ListOptions{}, func(o runtime.Object) error { return m.put(o, "") }); err != nil {
		return "", err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.entries {
		if e.gone.IsZero() && e.changed.Before(began) {
			e.gone, e.changed = source.Latest(m.current, e.changed), time.Now()
		}
	}
	m.current = began
	return version, nil
}

func (m *mirror[O, V]) request(options metav1.ListOptions) *rest.Request {
	return m.api.Get().AbsPath(m.path).SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
}

func (m *mirror[O, V]) watch(ctx context.Context, version string) (watch.Interface, error) {
	return m.request(metav1.ListOptions{
		Watch: true, ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds)),
	}).Watch(ctx)
}

// follow applies events, from one watch after another, until one of them fails.
func (m *mirror[O, V]) follow(ctx context.Context, w watch.Interface, version string) error {
	for {
		opened := time.Now()
		reached, err := m.drain(w, version)
		if err != nil {
			return err
		}
		if reached == version && time.Since(opened) < shortestWatch {
			return errors.New("the connection was closed at once")
		}
		version = reached
		if w, err = m.watch(ctx, version); err != nil {
			return err
		}
	}
}

// drain applies one watch's events, and returns the version that they lead to.
func (m *mirror[O, V]) drain(w watch.Interface, version string) (string, error) {
	defer w.Stop()
	for event := range w.ResultChan() {
		if event.Type == watch.Error {
			return "", apierrors.FromObject(event.Object)
		}
		if err := m.put(event.Object, event.Type); err != nil {
			return "", err
		}
		version = event.Object.(O).GetResourceVersion()
	}
	return version, nil
}

// put takes in an object, from a list if there is no event.
func (m *mirror[O, V]) put(object runtime.Object, event watch.EventType) error {
	o, ok := object.(O)
	if !ok {
		return fmt.Errorf("the server sent a %T", object)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	if event != "" {
		m.current = now
	}
	if event == watch.Bookmark {
		return nil
	}
	e := m.entries[o.GetUID()]
	if e == nil {
		e = new(entry[V])
		m.entries[o.GetUID()] = e
	}
	m.read(o, &e.value, now)
	if e.changed, e.gone = now, (time.Time{}); event == watch.Deleted {
		e.gone = now
	}
	return nil
}

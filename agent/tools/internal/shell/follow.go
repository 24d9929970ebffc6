package shell

import "time"

const (
	followEvery = 100 * time.Millisecond
	followBytes = 2 << 10
)

// Follow calls show with the end of the output whenever that has grown, a few
// times a second at most. No call is made once stop has returned.
func (o *Output) Follow(show func(tail string)) (stop func()) {
	stopping, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		ticker := time.NewTicker(followEvery)
		defer ticker.Stop()
		for shown := int64(0); ; {
			select {
			case <-stopping:
				return
			case <-ticker.C:
			}
			if total := o.written(); total > shown {
				text := o.String()
				shown = total
				show(text[max(0, len(text)-followBytes):])
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
	}
}

func (o *Output) written() int64 {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.total
}

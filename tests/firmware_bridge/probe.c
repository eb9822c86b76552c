/* Drives the C library on the host, for Python to call through ctypes. */
#include <math.h>
#include <string.h>

#include "edge_sa_link.h"

static const char *const GROUPS[] = {"drive:steering_rad,speed"};
static esa_link link;
uint8_t sent[4096];
int sent_count;

static void capture(const uint8_t *bytes, uint8_t count) {
  memcpy(sent + sent_count, bytes, count);
  sent_count += count;
}

void start(uint32_t now_us) {
  sent_count = 0;
  esa_init(&link, capture, GROUPS, 1, now_us);
}

/* Returns whether the link is silent. */
int update(int engaged, uint32_t now_us) {
  esa_update(&link, engaged, now_us);
  return link.silent;
}

void send_examples(void) {
  const esa_odometry odometry = {{500000, 4649776, 0.25f, 0.5f, NAN}, 1.5f, 2, -1, NAN, 3};
  const float values[] = {-0.125f, 2.5f}, accuracy = 0.75f;
  esa_send_odometry(&link, &odometry, 1500000);
  esa_send_odometry_with_accuracy(&link, &odometry, 1500000, &accuracy);
  esa_send_channels(&link, 0, values, 2, 1500000);
  esa_acknowledge(&link);
}

/* NAN stands for a stop. */
float advised(int group, int channel) {
  float value;
  return esa_advice(&link, group, channel, &value) ? value : NAN;
}

float confidence(void) { return link.confidence; }

void send_longest(void) {
  float values[255];
  for (int i = 0; i < 255; i++) values[i] = 1.1f;
  esa_send_channels(&link, 1, values, 255, 0x01010101);
}

/* Writes each event to `events` and its verdict to `verdicts`, and returns how many there were. */
int receive(const uint8_t *bytes, int count, uint32_t now_us, uint8_t *events, double *verdicts) {
  int found = 0;
  for (int i = 0; i < count; i++) {
    const esa_event event = esa_receive(&link, bytes[i], now_us);
    if (event != ESA_NOTHING) {
      const esa_verdict v = link.verdict;
      const esa_position p = v.position;
      const double row[] = {v.sequence, v.state, v.cause,  v.group,  v.acknowledged,
                            v.health,   v.stale_groups,    v.score,  p.base_x,
                            p.base_y,   p.x,     p.y,      p.z,      v.lost,
                            v.lost_groups,       v.cause_groups,     v.causes};
      memcpy(verdicts + 17 * found, row, sizeof row);
      events[found++] = (uint8_t)event;
    }
  }
  return found;
}

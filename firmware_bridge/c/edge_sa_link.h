/* The vehicle controller's side of edge-sa's frames protocol, which docs/frames.md specifies.
 *
 * C99, with no heap and no calls into any library. Times are microseconds on a counter that wraps
 * at 2^32, such as Arduino's micros(). Call everything from one context, not from interrupts. */
#ifndef EDGE_SA_LINK_H
#define EDGE_SA_LINK_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define ESA_VERSION 1
#define ESA_HELLO_US 250000UL
#define ESA_SILENCE_US 1000000UL
#define ESA_ADVICE_US 500000UL
#define ESA_MAX_ACTIONS 6
#define ESA_MAX_GROUPS 16
#define ESA_MAX_GROUP_TEXT 246
#define ESA_MAX_CHANNELS 60
#define ESA_NO_GROUP 255
#define ESA_RECEIVE_BYTES 48

enum esa_state {
  ESA_STATE_STARTING,
  ESA_STATE_NORMAL,
  ESA_STATE_WARNING,
  ESA_STATE_ALARM,
  ESA_STATE_STANDBY,
  ESA_STATE_NO_DATA
};

enum esa_cause {
  ESA_CAUSE_NONE,
  ESA_CAUSE_POSITION_JUMP,
  ESA_CAUSE_CAMERA_FAULT,
  ESA_CAUSE_CAMERA_DISAGREES,
  ESA_CAUSE_WRONG_WAY,
  ESA_CAUSE_SPEED,
  ESA_CAUSE_WEAVING,
  ESA_CAUSE_TURNING,
  ESA_CAUSE_OFF_ROUTE,
  ESA_CAUSE_NEIGHBOUR,
  ESA_CAUSE_SCENE,
  ESA_CAUSE_CHANNEL,
  ESA_CAUSE_SEQUENCE,
  ESA_CAUSE_SENSOR_LOST,
  ESA_CAUSE_OTHER = 255
};

/* Bit numbers in esa_verdict.health. */
enum esa_health {
  ESA_HEALTH_STALE_ODOMETRY,
  ESA_HEALTH_STALE_CAMERA,
  ESA_HEALTH_STALE_CHANNEL,
  ESA_HEALTH_UNLOCATED,
  ESA_HEALTH_SHED_DECODER,
  ESA_HEALTH_SHED_PARTICLES,
  ESA_HEALTH_SHED_FRAMES,
  ESA_HEALTH_STALE_HEIGHT,
  ESA_HEALTH_STALE_HEADING,
  ESA_HEALTH_STALE_CONTROLLER,
  ESA_HEALTH_HEALTH_ONLY,
  ESA_HEALTH_GLITCH,
  ESA_HEALTH_UNRECOGNISED,
  ESA_HEALTH_OTHER = 15
};

/* Bit numbers in esa_verdict.lost. */
enum esa_sensor {
  ESA_SENSOR_ODOMETRY,
  ESA_SENSOR_CAMERA,
  ESA_SENSOR_CHANNEL,
  ESA_SENSOR_HEIGHT,
  ESA_SENSOR_HEADING,
  ESA_SENSOR_CONTROLLER,
  ESA_SENSOR_OTHER = 7
};

/* The mask of a cause, a health flag, a sensor or a group. ESA_CAUSE_OTHER has bit 0. */
#define ESA_BIT(number) ((uint16_t)(1u << ((number) < 16 ? (number) : 0)))

typedef enum {
  ESA_NOTHING,
  ESA_GOT_VERDICT,   /* link->verdict is new */
  ESA_GOT_TEST,      /* a test alert: show it, and do nothing else */
  ESA_WRONG_VERSION, /* the monitor speaks another version, and its verdicts will be ignored */
  ESA_GOT_RECORDING  /* `edge-sa record` is listening; nothing is judged, so the link is silent */
} esa_event;

/* Metres. The position is base + (x, y): the base keeps UTM coordinates precise, and may be 0. */
typedef struct {
  int32_t base_x, base_y;
  float x, y, z;
} esa_position;

/* Right-handed with z up, and velocities along the world's axes. NAN stands for "not known". */
typedef struct {
  esa_position position;
  float yaw, vx, vy, vz;
  uint8_t resets; /* change it whenever the estimate restarts or jumps */
} esa_odometry;

typedef struct {
  uint16_t sequence;
  uint8_t state;
  uint8_t cause;     /* the most telling of `causes` */
  uint8_t group;     /* of a channel cause, or ESA_NO_GROUP */
  bool acknowledged; /* every cause of this alarm has been acknowledged */
  uint16_t health, stale_groups;
  float score; /* 1 is the alarm limit */
  esa_position position;
  uint16_t causes, cause_groups; /* all that hold, and the groups of ESA_CAUSE_CHANNEL */
  uint16_t lost, lost_groups;    /* the lost sensors, and the groups of ESA_SENSOR_CHANNEL */
} esa_verdict;

/* Transmits one whole frame. */
typedef void (*esa_write)(const uint8_t *bytes, uint8_t count);

typedef struct {
  esa_verdict verdict; /* the latest */
  bool silent;         /* no verdict yet, or none for silence_us */
  uint32_t silence_us; /* ESA_SILENCE_US, unless you change it after esa_init */
  uint32_t advice_us;  /* ESA_ADVICE_US, likewise: for how long advice holds */
  float confidence;    /* of the latest advice, from 0 to 1 */

  /* The library's own. */
  esa_write write;
  const char *const *groups;
  uint8_t group_count, next_group, received, action_count;
  bool welcomed, engaged;
  uint32_t hello_us, verdict_us, advised_us;
  uint8_t buffer[ESA_RECEIVE_BYTES];
  uint8_t actions[6 * ESA_MAX_ACTIONS];
} esa_link;

/* Each of `groups` reads "group:name,name,...", and must outlive the link. */
void esa_init(esa_link *link, esa_write write, const char *const *groups, uint8_t group_count,
              uint32_t now_us);

/* Call it with every byte that arrives. */
esa_event esa_receive(esa_link *link, uint8_t byte, uint32_t now_us);

/* Call it on every pass of the main loop. It says hello, reports `engaged`, sets `silent`, and
 * ends advice that is stale. */
void esa_update(esa_link *link, bool engaged, uint32_t now_us);

/* `accuracy` is the position's horizontal 1-sigma error in metres: INFINITY without a valid fix,
 * and NAN, 0 or a null pointer if it is not known. */
void esa_send_odometry_with_accuracy(esa_link *link, const esa_odometry *odometry,
                                     uint32_t sampled_us, const float *accuracy);

static inline void esa_send_odometry(esa_link *link, const esa_odometry *odometry,
                                     uint32_t sampled_us) {
  esa_send_odometry_with_accuracy(link, odometry, sampled_us, 0);
}

/* `group` counts from 0 in the order given to esa_init. */
void esa_send_channels(esa_link *link, uint8_t group, const float *values, uint8_t count,
                       uint32_t sampled_us);

/* Gives the value that is advised for a channel, which counts from 0 in its group's names. False
 * means stop: that is the advice, or it is stale, or none has come for this channel. */
bool esa_advice(const esa_link *link, uint8_t group, uint8_t channel, float *value);

/* Acknowledges the alarm in link->verdict. Repeat it until verdict.acknowledged is set. */
void esa_acknowledge(esa_link *link);

#ifdef __cplusplus
}
#endif

#endif

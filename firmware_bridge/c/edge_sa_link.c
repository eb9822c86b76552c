#include "edge_sa_link.h"

#define CRC_POLYNOMIAL 0xEDB88320UL
#define CRC_BYTES 4
#define FRAME_BYTES 255
#define BODY_AT 2 /* after the leading zero and the first COBS code */
#define SHORT_VERDICT_BYTES 35 /* from a monitor that names only one cause */
#define VERDICT_BYTES 42
#define POSITION_WORDS 5 /* the fields of esa_position */
#define ODOMETRY_WORDS 9 /* the fields of esa_odometry before `resets` */
#define ACTIONS_AT 6
#define ACTION_BYTES 6

enum kind {
  HELLO = 0x01,
  STATUS,
  ODOMETRY,
  GROUP,
  CHANNELS,
  ACKNOWLEDGE,
  WELCOME = 0x81,
  VERDICT,
  TEST,
  ADVICE,
  RECORDING
};

typedef struct {
  uint8_t length;
  uint8_t bytes[FRAME_BYTES];
} frame;

/* The wire's byte i of a 32-bit number is byte i ^ BYTE_SWAP in memory. Compilers fold this. */
static const union {
  uint32_t number;
  uint8_t bytes[4];
} byte_order = {0x03020100UL};
#define BYTE_SWAP (byte_order.bytes[0])

static uint32_t crc32(const uint8_t *bytes, uint8_t count) {
  uint32_t crc = 0xFFFFFFFFUL;
  while (count--) {
    crc ^= *bytes++;
    for (uint8_t bit = 0; bit < 8; bit++) crc = crc & 1 ? crc >> 1 ^ CRC_POLYNOMIAL : crc >> 1;
  }
  return ~crc;
}

static void put8(frame *out, uint8_t value) { out->bytes[out->length++] = value; }

static void put32(frame *out, uint32_t value) {
  for (uint8_t i = 0; i < 4; i++, value >>= 8) put8(out, (uint8_t)value);
}

/* Puts 32-bit numbers, whole or real, that lie side by side. */
static void put_words(frame *out, const void *words, uint8_t count) {
  const uint8_t *bytes = (const uint8_t *)words;
  for (uint8_t i = 0; i < (uint8_t)(4 * count); i++) put8(out, bytes[i ^ BYTE_SWAP]);
}

static void begin(frame *out, uint8_t kind) {
  out->length = BODY_AT;
  put8(out, kind);
}

/* COBS in place: each zero, and the byte before the body, becomes the distance to the next zero. */
static void finish(const esa_link *link, frame *out) {
  uint8_t code_at = BODY_AT - 1;
  put32(out, crc32(out->bytes + BODY_AT, (uint8_t)(out->length - BODY_AT)));
  put8(out, 0);
  out->bytes[0] = 0;
  for (uint8_t i = BODY_AT; i < out->length; i++) {
    if (out->bytes[i] == 0) {
      out->bytes[code_at] = (uint8_t)(i - code_at);
      code_at = i;
    }
  }
  link->write(out->bytes, out->length);
}

static uint16_t get16(const uint8_t *at) { return (uint16_t)(at[0] | (uint16_t)at[1] << 8); }

static uint32_t get32(const uint8_t *at) { return get16(at) | (uint32_t)get16(at + 2) << 16; }

static void get_words(void *words, const uint8_t *at, uint8_t count) {
  uint8_t *bytes = (uint8_t *)words;
  for (uint8_t i = 0; i < (uint8_t)(4 * count); i++) bytes[i ^ BYTE_SWAP] = at[i];
}

/* Undoes COBS in place. Returns the length of the body at buffer + 1, or 0 for a damaged frame. */
static uint8_t unstuff(uint8_t *buffer, uint8_t count) {
  uint16_t at = 0;
  if (count <= 1 + CRC_BYTES || count > ESA_RECEIVE_BYTES) return 0;
  while (at < count) {
    uint8_t code = buffer[at];
    buffer[at] = 0;
    at = (uint16_t)(at + code);
  }
  if (at != count) return 0;
  count = (uint8_t)(count - 1 - CRC_BYTES);
  return crc32(buffer + 1, count) == get32(buffer + 1 + count) ? count : 0;
}

static void read_verdict(esa_verdict *verdict, const uint8_t *body, uint8_t length) {
  verdict->sequence = get16(body + 1);
  verdict->state = body[3];
  verdict->cause = body[4];
  verdict->group = body[5];
  verdict->acknowledged = body[6] != 0;
  verdict->health = get16(body + 7);
  verdict->stale_groups = get16(body + 9);
  get_words(&verdict->score, body + 11, 1);
  get_words(&verdict->position, body + 15, POSITION_WORDS);
  if (length >= VERDICT_BYTES) {
    verdict->lost = body[35];
    verdict->lost_groups = get16(body + 36);
    verdict->cause_groups = get16(body + 38);
    verdict->causes = get16(body + 40);
  } else {
    verdict->lost = verdict->lost_groups = 0;
    verdict->cause_groups = verdict->group == ESA_NO_GROUP ? 0 : ESA_BIT(verdict->group);
    verdict->causes = verdict->cause == ESA_CAUSE_NONE ? 0 : ESA_BIT(verdict->cause);
  }
}

/* The buffer's size keeps a whole advice to ESA_MAX_ACTIONS. One that is not whole is a stop. */
static void read_advice(esa_link *link, const uint8_t *body, uint8_t length) {
  uint8_t count = 0;
  for (uint8_t i = 0; i < sizeof link->actions; i++) link->actions[i] = body[ACTIONS_AT + i];
  if (ACTIONS_AT + ACTION_BYTES * body[5] <= length) count = body[5];
  link->action_count = count;
  get_words(&link->confidence, body + 1, 1);
}

void esa_init(esa_link *link, esa_write write, const char *const *groups, uint8_t group_count,
              uint32_t now_us) {
  uint8_t *bytes = (uint8_t *)link;
  for (uint8_t i = 0; i < sizeof *link; i++) bytes[i] = 0;
  link->silent = true;
  link->silence_us = ESA_SILENCE_US;
  link->advice_us = ESA_ADVICE_US;
  link->write = write;
  link->groups = groups;
  link->group_count = group_count < ESA_MAX_GROUPS ? group_count : ESA_MAX_GROUPS;
  link->hello_us = (uint32_t)(now_us - ESA_HELLO_US);
}

esa_event esa_receive(esa_link *link, uint8_t byte, uint32_t now_us) {
  const uint8_t *body = link->buffer + 1;
  uint8_t length;
  if (byte) {
    if (link->received < ESA_RECEIVE_BYTES) link->buffer[link->received] = byte;
    if (link->received <= ESA_RECEIVE_BYTES) link->received++;
    return ESA_NOTHING;
  }
  length = unstuff(link->buffer, link->received);
  link->received = 0;
  if (length >= 2 && body[0] == WELCOME) {
    link->welcomed = body[1] == ESA_VERSION;
    return link->welcomed ? ESA_NOTHING : ESA_WRONG_VERSION;
  }
  if (!length || !link->welcomed) return ESA_NOTHING;
  if (body[0] == TEST) return ESA_GOT_TEST;
  if (body[0] == RECORDING) return ESA_GOT_RECORDING;
  if (body[0] == ADVICE) {
    link->advised_us = now_us;
    read_advice(link, body, length);
  }
  if (body[0] != VERDICT || length < SHORT_VERDICT_BYTES) return ESA_NOTHING;
  read_verdict(&link->verdict, body, length);
  link->verdict_us = now_us;
  link->silent = false;
  return ESA_GOT_VERDICT;
}

void esa_update(esa_link *link, bool engaged, uint32_t now_us) {
  frame out;
  bool due = (uint32_t)(now_us - link->hello_us) >= ESA_HELLO_US;
  if ((uint32_t)(now_us - link->verdict_us) >= link->silence_us) link->silent = true;
  if ((uint32_t)(now_us - link->advised_us) >= link->advice_us) link->action_count = 0;
  if (due) {
    link->hello_us = now_us;
    link->next_group = 0;
    begin(&out, HELLO);
    put8(&out, ESA_VERSION);
    finish(link, &out);
  }
  if (due || engaged != link->engaged) {
    link->engaged = engaged;
    begin(&out, STATUS);
    put32(&out, now_us);
    put8(&out, engaged);
    finish(link, &out);
  }
  if (link->next_group < link->group_count) { /* one a call, to keep each call short */
    const char *text = link->groups[link->next_group];
    begin(&out, GROUP);
    put8(&out, link->next_group++);
    for (uint8_t i = 0; i < ESA_MAX_GROUP_TEXT && text[i]; i++) put8(&out, (uint8_t)text[i]);
    finish(link, &out);
  }
}

void esa_send_odometry_with_accuracy(esa_link *link, const esa_odometry *odometry,
                                     uint32_t sampled_us, const float *accuracy) {
  frame out;
  begin(&out, ODOMETRY);
  put32(&out, sampled_us);
  put_words(&out, odometry, ODOMETRY_WORDS);
  put8(&out, odometry->resets);
  put_words(&out, accuracy, accuracy ? 1 : 0);
  finish(link, &out);
}

void esa_send_channels(esa_link *link, uint8_t group, const float *values, uint8_t count,
                       uint32_t sampled_us) {
  frame out;
  begin(&out, CHANNELS);
  put32(&out, sampled_us);
  put8(&out, group);
  put_words(&out, values, count < ESA_MAX_CHANNELS ? count : ESA_MAX_CHANNELS);
  finish(link, &out);
}

bool esa_advice(const esa_link *link, uint8_t group, uint8_t channel, float *value) {
  const uint8_t *action = link->actions;
  for (uint8_t left = link->action_count; left; left--, action += ACTION_BYTES) {
    if (action[0] == group && action[1] == channel) {
      get_words(value, action + 2, 1);
      return true;
    }
  }
  return false;
}

void esa_acknowledge(esa_link *link) {
  frame out;
  begin(&out, ACKNOWLEDGE);
  put8(&out, (uint8_t)link->verdict.sequence);
  put8(&out, (uint8_t)(link->verdict.sequence >> 8));
  finish(link, &out);
}

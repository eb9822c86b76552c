#include "edge_sa_link.h"

#define CRC_POLYNOMIAL 0xEDB88320UL
#define CRC_BYTES 4
#define FRAME_BYTES 255
#define BODY_AT 2 /* after the leading zero and the first COBS code */
#define VERDICT_BYTES 35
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
  ADVICE
};

typedef struct {
  uint8_t length;
  uint8_t bytes[FRAME_BYTES];
} frame;

typedef union {
  uint32_t bits;
  float real;
} word;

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

static void put_float(frame *out, float value) {
  word w;
  w.real = value;
  put32(out, w.bits);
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

static float get_float(const uint8_t *at) {
  word w;
  w.bits = get32(at);
  return w.real;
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

static void read_verdict(esa_verdict *verdict, const uint8_t *body) {
  verdict->sequence = get16(body + 1);
  verdict->state = body[3];
  verdict->cause = body[4];
  verdict->group = body[5];
  verdict->acknowledged = body[6] != 0;
  verdict->health = get16(body + 7);
  verdict->stale_groups = get16(body + 9);
  verdict->score = get_float(body + 11);
  verdict->position.base_x = (int32_t)get32(body + 15);
  verdict->position.base_y = (int32_t)get32(body + 19);
  verdict->position.x = get_float(body + 23);
  verdict->position.y = get_float(body + 27);
  verdict->position.z = get_float(body + 31);
}

/* The buffer's size keeps a whole advice to ESA_MAX_ACTIONS. One that is not whole is a stop. */
static void read_advice(esa_link *link, const uint8_t *body, uint8_t length) {
  uint8_t count = 0;
  for (uint8_t i = 0; i < sizeof link->actions; i++) link->actions[i] = body[ACTIONS_AT + i];
  if (ACTIONS_AT + ACTION_BYTES * body[5] <= length) count = body[5];
  link->action_count = count;
  link->confidence = get_float(body + 1);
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
  if (body[0] == ADVICE) {
    link->advised_us = now_us;
    read_advice(link, body, length);
  }
  if (body[0] != VERDICT || length < VERDICT_BYTES) return ESA_NOTHING;
  read_verdict(&link->verdict, body);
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

void esa_send_odometry(esa_link *link, const esa_odometry *odometry, uint32_t sampled_us) {
  frame out;
  begin(&out, ODOMETRY);
  put32(&out, sampled_us);
  put32(&out, (uint32_t)odometry->position.base_x);
  put32(&out, (uint32_t)odometry->position.base_y);
  put_float(&out, odometry->position.x);
  put_float(&out, odometry->position.y);
  put_float(&out, odometry->position.z);
  put_float(&out, odometry->yaw);
  put_float(&out, odometry->vx);
  put_float(&out, odometry->vy);
  put_float(&out, odometry->vz);
  put8(&out, odometry->resets);
  finish(link, &out);
}

void esa_send_channels(esa_link *link, uint8_t group, const float *values, uint8_t count,
                       uint32_t sampled_us) {
  frame out;
  begin(&out, CHANNELS);
  put32(&out, sampled_us);
  put8(&out, group);
  for (uint8_t i = 0; i < count && i < ESA_MAX_CHANNELS; i++) put_float(&out, values[i]);
  finish(link, &out);
}

bool esa_advice(const esa_link *link, uint8_t group, uint8_t channel, float *value) {
  const uint8_t *action = link->actions;
  for (uint8_t left = link->action_count; left; left--, action += ACTION_BYTES) {
    if (action[0] == group && action[1] == channel) {
      *value = get_float(action + 2);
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

// Declarations that every stage shares. All directions are in world axes.

// Filled by Raster._frame_block.
layout(std140, row_major, binding = 0) uniform Frame {
    mat4 to_clip;
    mat4 from_clip;
    mat4x3 lobe_light[3];    // A column for each of the 12 lobes.
    mat4x3 lobe_bounce[3];   // The radiance of a white surface that hides the lobe.
    mat4 to_sun[2];
    vec4 sun_direction[2];
    vec4 sun_colour[2];
    vec3 eye;
    vec4 to_depth;
    vec3 mean_colour;
    float emission_scale;
    vec2 yaw;                // Its cosine and sine.
    vec2 lattice_size;
    vec4 from_window[2];     // xyz is a row of Lattice.from_window. w is the first row of colour, or of geometry.
};

layout(binding = 4) uniform sampler2DShadow shadows;
layout(binding = 10) uniform usampler2D surfaces;
layout(binding = 11) uniform sampler2D depths;

const float REACH = 0.42;  // Half the side of a shadow map.

struct Surface {
    vec3 base;
    float metallic;
    vec3 normal;
    float roughness;
    vec3 emission;
    float reflectance;
    vec2 chart_uv;
};

// The cosine between a direction and each of the 12 lobes' axes, four to a column.
mat3x4 along_lobes(vec3 d) {
    vec3 a = 0.8506508 * d, b = 0.5257311 * d;
    vec4 first = vec4(a.z + b.y, a.z - b.y, a.x + b.z, a.x - b.z);
    vec2 last = vec2(a.y + b.x, a.y - b.x);
    return mat3x4(first, vec4(last, -first.xy), -vec4(first.zw, last));
}

vec2 octahedral(vec3 d) {
    d /= abs(d.x) + abs(d.y) + abs(d.z);
    return d.xy - min(d.z, 0.0) * vec2(d.x < 0.0 ? -1.0 : 1.0, d.y < 0.0 ? -1.0 : 1.0);
}

// One 128-bit target is much faster on a CPU than four small ones.
uvec4 packed_surface(Surface s) {
    uvec2 normal = uvec2(octahedral(s.normal) * 2047.5 + 2048.0);
    return uvec4(
        packUnorm4x8(vec4(sqrt(s.base), s.metallic)),
        normal.x | normal.y << 12 | uint(clamp(s.roughness, 0.0, 1.0) * 255.0 + 0.5) << 24,
        packUnorm4x8(sqrt(vec4(s.emission / emission_scale, s.reflectance))),
        packUnorm2x16(s.chart_uv));
}

Surface surface_at(ivec2 place) {
    uvec4 bits = texelFetch(surfaces, place, 0);
    vec4 base = unpackUnorm4x8(bits.x), glow = unpackUnorm4x8(bits.z);
    vec2 flat_ = vec2(ivec2(bits.y & 4095u, bits.y >> 12 & 4095u)) / 2047.5 - 1.0;
    vec3 n = vec3(flat_, 1.0 - abs(flat_.x) - abs(flat_.y));
    n.xy += min(n.z, 0.0) * sign(n.xy);
    glow *= glow;
    return Surface(base.rgb * base.rgb, base.a, normalize(n), float(int(bits.y >> 24)) / 255.0,
                   glow.rgb * emission_scale, glow.a, unpackUnorm2x16(bits.w));
}

vec3 point_at(ivec2 place) {
    vec3 clip = vec3((vec2(place) + 0.5) / lattice_size, texelFetch(depths, place, 0).r) * 2.0 - 1.0;
    vec4 point = from_clip * vec4(clip, 1.0);
    return point.xyz / point.w;
}

// The sample at the centre of a result's pixel.
ivec2 sample_under(vec2 coordinates, float first_row) {
    vec3 pixel = vec3(floor(coordinates) - vec2(0.0, first_row), 1.0);
    return ivec2(round(vec2(dot(from_window[0].xyz, pixel), dot(from_window[1].xyz, pixel))));
}

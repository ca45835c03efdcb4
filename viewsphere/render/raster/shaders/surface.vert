layout(std140, binding = 2) uniform Light { mat4 to_light; };

#define PASS_ON(type, name) in type name; out type v_##name;
PASS_ON(vec3, point)
#ifndef SHADOW
PASS_ON(vec3, normal)
PASS_ON(vec2, chart_uv)
#endif
#ifdef HAS_COLOUR
PASS_ON(vec4, colour)
#endif
#ifdef HAS_BASE_UV
PASS_ON(vec2, base_uv)
#endif
#ifdef HAS_METAL_ROUGH_UV
PASS_ON(vec2, metal_rough_uv)
#endif
#ifdef HAS_NORMAL_UV
PASS_ON(vec2, normal_uv)
#endif
#ifdef HAS_EMISSION_UV
PASS_ON(vec2, emission_uv)
#endif
#ifdef HAS_SPECULAR_UV
PASS_ON(vec2, specular_uv)
#endif

void main() {
    v_point = point;
#ifdef SHADOW
    gl_Position = to_light * vec4(point, 1.0);
#else
    gl_Position = to_clip * vec4(point, 1.0);
    v_normal = normal;
    v_chart_uv = chart_uv;
#endif
#ifdef BEHIND_GLASS
    gl_Position.z = 0.999 * gl_Position.w;
#endif
#ifdef HAS_COLOUR
    v_colour = colour;
#endif
#ifdef HAS_BASE_UV
    v_base_uv = base_uv;
#endif
#ifdef HAS_METAL_ROUGH_UV
    v_metal_rough_uv = metal_rough_uv;
#endif
#ifdef HAS_NORMAL_UV
    v_normal_uv = normal_uv;
#endif
#ifdef HAS_EMISSION_UV
    v_emission_uv = emission_uv;
#endif
#ifdef HAS_SPECULAR_UV
    v_specular_uv = specular_uv;
#endif
}

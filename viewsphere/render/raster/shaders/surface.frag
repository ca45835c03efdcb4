// A glTF material, for one of these stages:
//   SHADOW        depth alone
//   OPAQUE        what light.frag will shade
//   BEHIND_GLASS  the sky that shows through glass, which like Cycles' glass covers its pixels
//   BLENDED       translucent faces, shaded here
//   ANY_SURFACE   translucent faces, for depth and normals
#include "shade.glsl"

layout(std140, binding = 1) uniform Material {
    vec4 base;
    vec3 emission;
    float alpha_cutoff;
    vec3 reflectance;
    float metallic, roughness, normal_scale, transmission;
} material;
layout(binding = 0) uniform sampler2D base_map;
layout(binding = 1) uniform sampler2D metal_rough_map;
layout(binding = 2) uniform sampler2D normal_map;
layout(binding = 3) uniform sampler2D emission_map;
layout(binding = 13) uniform sampler2D specular_map;

in vec3 v_point, v_normal;
in vec2 v_chart_uv, v_base_uv, v_metal_rough_uv, v_normal_uv, v_emission_uv, v_specular_uv;
in vec4 v_colour;
#if defined(BLENDED)
out vec4 result;
#elif !defined(SHADOW)
out uvec4 result;
#endif

const float OPAQUE_FROM = 0.98;

vec3 linear(vec3 srgb) { return srgb * (srgb * (srgb * 0.305306 + 0.682171) + 0.012523); }

void main() {
    vec4 base = material.base;
#ifdef HAS_COLOUR
    base *= v_colour;
#endif
#ifdef HAS_BASE_UV
    vec4 texel = texture(base_map, v_base_uv);
    base *= vec4(linear(texel.rgb), texel.a);
#endif

#if defined(ALPHA_MASK)
    if (base.a < material.alpha_cutoff) discard;
#elif defined(ALPHA_BLEND) && defined(SHADOW)
    // A translucent face blocks its share of the texels, which later look-ups average.
    ivec2 texel_place = ivec2(gl_FragCoord.xy) & 1;
    if (base.a < (float(2 * (texel_place.x ^ texel_place.y) + texel_place.y) + 0.5) / 4.0) discard;
#elif defined(ALPHA_BLEND) && (defined(OPAQUE) || defined(BEHIND_GLASS))
    if (base.a <= OPAQUE_FROM) discard;
#elif defined(ALPHA_BLEND)
    if (base.a < 0.004 || (base.a > OPAQUE_FROM && material.transmission <= 0.1)) discard;
#endif
#ifndef ALPHA_BLEND
    base.a = 1.0;
#endif

#ifndef SHADOW
    Surface s = Surface(base.rgb, material.metallic, normalize(v_normal), material.roughness, material.emission,
                        0.0, vec2(v_chart_uv.x, 0.5 * v_chart_uv.y + (gl_FrontFacing ? 0.0 : 0.5)));
#ifdef HAS_METAL_ROUGH_UV
    vec3 factors = texture(metal_rough_map, v_metal_rough_uv).rgb;
    s.roughness *= factors.g;
    s.metallic *= factors.b;
#endif
    vec3 reflectance = material.reflectance;
#ifdef HAS_SPECULAR_UV
    reflectance *= linear(texture(specular_map, v_specular_uv).rgb);
#endif
    // A Surface has no room for coloured reflectance, as specular-glossiness materials have. It becomes partly metal.
    vec3 excess = max(reflectance - 0.08, 0.0) * (1.0 - s.metallic);
    float strongest = max(excess.r, max(excess.g, excess.b));
    s.reflectance = dot(min(reflectance, 0.08), vec3(1.0 / 3.0));
    s.base = s.base * (1.0 - strongest) + 1.08 * excess;
    s.metallic = min(s.metallic + strongest / max(max(s.base.r, s.base.g), max(s.base.b, 1e-4)), 1.0);
#ifdef HAS_EMISSION_UV
    s.emission *= linear(texture(emission_map, v_emission_uv).rgb);
#endif
#ifdef HAS_NORMAL_UV
    // The tangents follow from how place and texture change across the screen. glTF's v runs down.
    vec2 uv_x = dFdx(v_normal_uv), uv_y = dFdy(v_normal_uv);
    float mirrored = uv_x.x * uv_y.y < uv_y.x * uv_x.y ? -1.0 : 1.0;
    vec3 along_u = (dFdx(v_point) * uv_y.y - dFdy(v_point) * uv_x.y) * mirrored;
    vec3 along_v = (dFdy(v_point) * uv_x.x - dFdx(v_point) * uv_y.x) * mirrored;
    along_u -= s.normal * dot(s.normal, along_u);
    along_u /= max(length(along_u), 1e-18);
    vec3 upward = cross(s.normal, along_u);
    vec3 bump = texture(normal_map, v_normal_uv).rgb * 2.0 - 1.0;
    bump.xy *= material.normal_scale * vec2(1.0, dot(upward, along_v) > 0.0 ? -1.0 : 1.0);
    s.normal = normalize(bump.x * along_u + bump.y * upward + max(bump.z, 0.01) * s.normal);
#endif
    s.normal = gl_FrontFacing ? s.normal : -s.normal;

#if defined(UNLIT) || defined(BEHIND_GLASS)
#ifdef BEHIND_GLASS
    base.rgb *= sky_towards(normalize(v_point - eye), 0.3 + 0.7 * s.roughness);
#endif
    s = Surface(vec3(0.0), 0.0, s.normal, 1.0, base.rgb, 0.0, s.chart_uv);
#endif
#ifdef BLENDED
    float clear = material.transmission * (1.0 - s.metallic);
    float passed = clear * 0.95 * sqrt(dot(base.rgb, vec3(1.0 / 3.0)));
    result = vec4(shade(s, v_point, 1.0 - clear), 1.0 - passed) * base.a;
#else
    result = packed_surface(s);
#endif
#endif
}
